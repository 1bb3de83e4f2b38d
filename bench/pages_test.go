package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/browsertest"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
)

// The scripts that time a page from within, in milliseconds.
const (
	// usableScript gives the time from the start of navigation until the page is drawn and its script has started.
	usableScript = `new Promise(done => new PerformanceObserver(paints => done(Math.max(paints.getEntries().at(-1).startTime,
		performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd))).observe({type: "paint", buffered: true}))`
	// stepScript presses j, and waits until the next event's inspector has been drawn.
	stepScript = `new Promise(done => {
		document.activeElement.blur();
		const start = performance.now();
		document.addEventListener("inspectorload", () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))), {once: true});
		document.dispatchEvent(new KeyboardEvent("keydown", {key: "j"}));
	})`
	// frozenScript gives the longest task that kept the page from answering, of those over 50 ms.
	frozenScript = `(() => {
		const tasks = new PerformanceObserver(() => {});
		tasks.observe({type: "longtask", buffered: true});
		return Math.max(0, ...tasks.takeRecords().map(task => task.duration));
	})()`
)

// BenchmarkPages opens runs of 10,000 events, and comparisons of two, in Chromium,
// each on a server that has just started and by turns with one of 20 events. It
// reports the worst ratio of the two, the slowest median step to the next event,
// and the longest that a 10 MB result held the page up.
func BenchmarkPages(b *testing.B) {
	const events = 10_000
	site := newSite(b)
	short, long, huge := longRun{id: "short", events: 20}, longRun{id: "long", events: events}, longRun{id: "huge", events: 20, hugeAt: 10}
	writeLongRuns(b, site.store, short, short.fork("short-fork", 10), longRun{id: "short-other", events: 20, topic: 1},
		long, long.fork("early", 10), long.fork("late", events-10), longRun{id: "other", events: events, topic: 1}, huge, huge.fork("cut", 10))
	site.index()
	e := openEngine(b, site.store)
	idOf := func(id, number string) string {
		return must(must(e.View(b.Context(), id))(b).Event(b.Context(), number))(b).ID
	}
	nearEnd, nearShortEnd := idOf("long", "9001"), idOf("short", "17")
	check(b, e.Close())

	var worst, slowestStep float64
	for _, c := range []struct{ name, long, short string }{
		{"a run", "/runs/long", "/runs/short"},
		{"a link to event 9,001 by its id", "/runs/long?event=" + nearEnd, "/runs/short?event=" + nearShortEnd},
		{"a fork at event 10", "/runs/early", "/runs/short-fork"},
		{"a fork at event 9,990", "/runs/late", "/runs/short-fork"},
		{"two unrelated runs", "/runs/other?with=long", "/runs/short-other?with=short"},
	} {
		worst = max(worst, site.compare(c.name, site, c.long, c.short))
		site.visit(c.long, func(p *browsertest.Page) {
			const steps = 9
			times := make([]float64, steps)
			for i := range times {
				times[i] = browsertest.Eval[float64](p, stepScript)
			}
			slowestStep = max(slowestStep, middle(times))
			fmt.Printf("%9.0f ms  the next event there, at worst %.0f ms\n", middle(times), slices.Max(times))
		})
	}
	var frozen float64
	for _, path := range []string{"/runs/huge?event=10", "/runs/huge?event=11", "/runs/huge?event=11&tab=raw", "/runs/huge?event=10&tab=fork", "/runs/cut", "/runs/cut?event=10&tab=diff"} {
		site.visit(path, func(p *browsertest.Page) {
			usable, step := browsertest.Eval[float64](p, usableScript), browsertest.Eval[float64](p, stepScript)
			held := browsertest.Eval[float64](p, frozenScript)
			frozen = max(frozen, held)
			fmt.Printf("%9.0f ms  %s, with a 10 MB result; the next event %.0f ms; longest task %.0f ms\n", usable, path, step, held)
		})
	}
	b.ReportMetric(worst, "x-20-events")
	b.ReportMetric(slowestStep, "ms/step")
	b.ReportMetric(frozen, "ms-frozen")
}

// BenchmarkListPage opens the list and searches of 10,000 runs in Chromium, by
// turns with those of 20. It reports the worst ratio on servers that have been up a while.
func BenchmarkListPage(b *testing.B) {
	many := newSite(b)
	few := &site{b, many.binary, b.TempDir(), many.window}
	for at, runs := range map[*site]int{many: 10_000, few: 20} {
		s := must(sqlite.Open(b.Context(), at.store))(b)
		check(b, s.Import(b.Context(), func(batch *store.Batch) error {
			for n := range runs {
				writeShortRun(b, must(batch.Add(shortRun(n)))(b), n)
			}
			return nil
		}))
		check(b, s.Close())
		at.index()
	}
	many.compare("the list, as a server's first page", few, "/", "/")
	many.compare("a search, as a server's first page", few, "/?search=mutex", "/?search=mutex")

	var addresses [2]string
	for i, at := range []*site{many, few} {
		address, stop := at.serve()
		defer stop()
		addresses[i] = address
	}
	time.Sleep(warmUp)
	var worst float64
	for _, c := range []struct{ name, queries string }{ // each search is new, since a server remembers the last
		{"the list", "offset=0 offset=0 offset=0 offset=0 offset=0 offset=0 offset=0"},
		{"a filter", "status=failed status=ok status=failed status=ok status=failed status=ok status=failed"},
		{"text in one run", "search=ticket-00001 search=ticket-00002 search=ticket-00003 search=ticket-00004 search=ticket-00005 search=ticket-00006 search=ticket-00007"},
		{"a word in some", "search=mutex search=buffer search=context search=pointer search=closed search=offset search=header"},
		{"a phrase in most", "search=if+err search=return+nil search=err+!%3D+nil search=for+i search=in+the search=of+the search=is+a"},
	} {
		var times [2][]float64
		for query := range strings.FieldsSeq(c.queries) {
			for i, address := range addresses {
				many.window.Go(address + "/no-such-page")
				many.window.Go(address + "/?" + query)
				times[i] = append(times[i], browsertest.Eval[float64](many.window, usableScript))
			}
		}
		worst = max(worst, logRatio(c.name, times[0], times[1]))
	}
	b.ReportMetric(worst, "x-20-runs")
}

// warmUp is how long a server gets to read its search index into memory.
const warmUp = 15 * time.Second

// A site is a store that the retake binary serves to a browser.
type site struct {
	b             *testing.B
	binary, store string
	window        *browsertest.Page
}

func newSite(b *testing.B) *site {
	s, browser := &site{b: b, binary: filepath.Join(b.TempDir(), "retake.exe"), store: b.TempDir()}, &browsertest.Browser{}
	b.Cleanup(browser.Close)
	if out, err := exec.Command("go", "build", "-o", s.binary, "../cmd/retake").CombinedOutput(); err != nil {
		b.Fatalf("build retake: %v\n%s", err, out)
	}
	address, stop := s.serve()
	defer stop()
	s.window = browser.Open(b, address+"/no-such-page")
	return s
}

// index does the work that a server does in the background when runs are new.
func (s *site) index() {
	e := openEngine(s.b, s.store)
	must(e.List(s.b.Context(), engine.Filter{Search: "anything"}))(s.b)
	check(s.b, e.Close())
}

func (s *site) serve() (address string, stop func()) {
	cmd := exec.Command(s.binary, "serve", "--json", "--addr", "127.0.0.1:0", "--store", s.store)
	cmd.Dir, cmd.Env = s.store, []string{"HOME=" + s.store}
	out := must(cmd.StdoutPipe())(s.b)
	check(s.b, cmd.Start())
	var served struct{ URL string }
	check(s.b, json.NewDecoder(out).Decode(&served))
	return served.URL, func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // it has only read
}

// visit starts a server, and shows one of its pages.
func (s *site) visit(path string, look func(*browsertest.Page)) {
	address, stop := s.serve()
	defer stop()
	// A browser's first page from a server costs it more than any later, which would hide the difference.
	s.window.Go(address + "/no-such-page")
	s.window.Go(address + path)
	look(s.window)
	s.window.Go(address + "/no-such-page")
}

// compare returns how many times longer a page takes to become usable than one of another site.
func (s *site) compare(name string, other *site, path, otherPath string) float64 {
	const rounds = 7
	var own, others []float64
	for range rounds {
		s.visit(path, func(p *browsertest.Page) { own = append(own, browsertest.Eval[float64](p, usableScript)) })
		other.visit(otherPath, func(p *browsertest.Page) { others = append(others, browsertest.Eval[float64](p, usableScript)) })
	}
	return logRatio(name, own, others)
}

func logRatio(name string, own, others []float64) float64 {
	fmt.Printf("%9.0f ms  %s: %.2f× the %.0f ms of the small one\n", middle(own), name, middle(own)/middle(others), middle(others)) // a benchmark's log is cut short
	return middle(own) / middle(others)
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
