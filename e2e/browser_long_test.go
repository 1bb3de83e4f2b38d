package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/browsertest"
	"github.com/retake/retake/internal/testenv"
)

// counting returns n tool calls. The result of event i is "shelf i".
func counting(n int) []object {
	events := make([]object, n)
	for i := range events {
		events[i] = toolEvent("count", fmt.Sprint("shelf ", i+1)).and(object{"arguments": object{"shelf": i + 1}})
	}
	return events
}

func TestBrowserLoadsALongRunAsItIsRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	events := counting(2000)
	events[1233]["duration_ms"] = 600_000
	events[1776] = failedEvent("count", "the shelf fell")
	w.importRun(object{"id": "long"}, events...)
	server := w.serve()
	p := w.browse(server + "/runs/long")
	const fewCards = `document.querySelectorAll(".card").length < 400`

	p.Sees("#strip", "Time", "1 error")
	p.Until(fewCards)
	p.SeesNo(card("", 1000))
	p.ScrollTo(`.chunk[data-fork="1000"]`)
	p.Click(card("", 1000), "shelf 1000")
	inspects(p, "", 1000, "shelf 1000")
	p.Click(`.lane [data-jump="1234"]`)
	selects(p, "", 1234)
	p.Press("e")
	selects(p, "", 1777)
	p.Press("/shelf 555" + browsertest.Enter)
	selects(p, "", 555)

	p.Go(server + "/runs/long?event=e1500")
	selects(p, "", 1500)
	p.Until(fewCards)
	// These keys come faster than scrolling loads, and pass the edges of two chunks.
	p.Press(strings.Repeat("j", 101))
	selects(p, "", 1601)
	p.Press("k")
	selects(p, "", 1600)
	p.At("/runs/long?event=e1600")
	p.Go(server + "/runs/long?event=2000")
	p.Press("jk")
	selects(p, "", 1999)
}

// delaying returns the address of a proxy that holds the requests whose path
// has this end, until release is called.
func (s *server) delaying(end string) (address string, release func()) {
	target, err := url.Parse(s.url)
	s.must(err)
	released := make(chan struct{})
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, end) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(front.Close)
	return front.URL, func() { close(released) }
}

func TestBrowserShowsALongComparisonAtOnceAndThenWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	events := counting(1000)
	w.importRun(object{"id": "a"}, events...)
	for _, number := range []int{5, 420, 900} {
		events[number-1] = events[number-1].and(object{"result": object{"output": "bare"}})
	}
	w.importRun(object{"id": "b"}, events[:998]...)
	address, release := w.server().delaying("/overview")

	p := w.browse(address + "/runs/b?with=a")
	selects(p, "fork", 5)
	p.Sees(".tally", "More events follow")
	p.Sees(".measures", "1,000 → 998")
	p.Press("j")
	selects(p, "fork", 6)
	linked := w.browse(address + "/runs/b?with=a&event=e900&side=base")
	inspects(linked, "base", 900, "shelf 900")

	release()
	p.Sees(".tally", "3 changed", "2 only in A", "0 only in B")
	selects(p, "fork", 6)
	p.Until(`document.querySelectorAll(".row").length < 400`)
	for _, step := range []struct {
		key, side string
		number    int
	}{{"n", "fork", 420}, {"n", "fork", 900}, {"n", "base", 999}, {"p", "base", 900}, {"d", "fork", 5}} {
		p.Press(step.key)
		selects(p, step.side, step.number)
	}
	selects(linked, "base", 900)
	openTab(linked, "Diff")
	linked.Sees("#inspector ins", "bare")
}

func TestBrowserShowsAHugeResultInPieces(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var lines strings.Builder
	for i := 0; lines.Len() < 10_000_000; i++ {
		fmt.Fprintf(&lines, "line %d of a fictional log\n", i)
	}
	ask := modelEvent("scripted", "Look.", "").and(object{"response": object{"content": []object{
		{"type": "tool_use", "id": "a", "name": "log", "input": object{"sku": "MUG-1"}}, {"type": "tool_use", "id": "b", "name": "dump", "input": object{"sku": "MUG-1"}},
	}}})
	w.importRun(object{"id": "huge"}, ask, toolEvent("log", lines.String()), toolEvent("dump", strings.Repeat("x", 10_000_000)))
	w.importRun(object{"id": "other"}, ask, toolEvent("log", strings.Replace(lines.String(), "line 200000 ", "LINE 200000 ", 1)))
	server := w.serve()
	p := w.browse(server + "/runs/huge")
	const light = "document.documentElement.outerHTML.length < 1e6"

	p.Press("j")
	inspects(p, "", 2, "10 MB", "line 0 of a fictional log")
	p.Click("[data-more] button", "Show the next")
	p.Sees(section("result"), "line 5000 of")
	p.Until(`%s.startsWith([...document.querySelectorAll(%s)].map((pre) => pre.textContent).join(""))`, lines.String()[:200_000], section("result")+" pre")
	p.Until(light)
	whole := browsertest.Eval[int](p, `fetch(document.querySelector(".tools a").href).then((r) => r.text()).then((text) => text.length)`)
	same(t, "the length of the opened result", lines.Len(), whole)
	p.Press("j")
	inspects(p, "", 3, "10 MB", "xxxx")
	openTab(p, "Raw")
	p.Until(light)
	p.Press("f")
	p.Sees("#fork", "10 MB, which is too much for this box")
	p.Click(forkButton)
	p.Sees(formAlert, "The box is empty")

	p.Go(server + "/runs/other?with=huge&event=2&tab=diff")
	p.SeesAll("#inspector mark", "line", "LINE")
	p.Until(light)
}

func TestBrowserPagesOfRealRunsRender(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	runs := w.ok("import", filepath.Join(testenv.Corpus(t), "runs", "tau-bench-airline.json"), "--json").get("@this").Array()
	s := w.server()
	firstTrial, pairs := map[string]string{}, 0
	for _, m := range runs {
		id, events := m.Get("id").Str, int(m.Get("totals.events").Int())
		page := s.get(200, fmt.Sprintf("/runs/%s?event=%d", id, events)).says(`id="inspector"`, "</html>").stdout
		if last := fmt.Sprintf(`data-number="%d"`, events); strings.Count(page, last) != 2 {
			t.Errorf("%s does not show event %d once as a card and once in the inspector", id, events)
		}
		task, _, _ := strings.Cut(id, "-trial")
		if other, ok := firstTrial[task]; !ok {
			firstTrial[task] = id
		} else {
			s.get(200, "/runs/"+id+"?with="+other).says(`id="divergence"`, `id="inspector"`, "</html>")
			s.get(200, "/parts/runs/"+id+"/overview?with="+other).says(`id="divergence"`, other)
			pairs++
		}
	}
	if len(runs) != 100 || pairs < 50 {
		t.Errorf("%d runs make %d pairs of trials", len(runs), pairs)
	}
}
