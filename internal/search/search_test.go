package search

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/storetest"
)

func TestWhatIsSearched(t *testing.T) {
	p := start(t, t.TempDir())
	picture := base64.StdEncoding.EncodeToString(append([]byte("\x89PNG\r\n\x1a\n"), storetest.Text("picture", 3000)...))
	r := p.record("Shop-7")
	r.system = "You keep the stock."
	r.call(`"Wie viele Größen? \u5728\u5eab"`, `{"content":[{"type":"thinking","thinking":"Let me ponder"},{"type":"text","text":"ΟΔΟΣ 100%"}]}`).
		tool("count_items", `{"z": 1, "path": "C:\\shop\tA"}`, run.Result{Output: run.Quote(`{"name":"caf\u00e9 \"NEAR\" *"}`)}).
		call(`[{"type":"tool_result","content":"{\"name\":\"caf\\u00e9 \\\"NEAR\\\" *\"}"},{"type":"image","source":{"data":"`+picture+`"}}]`,
			`{"error":{"message":"Overloaded"}}`).
		tool("look", `{}`, run.Result{Output: []byte(`[{"url":"data:x/y;base64,` + picture[40:] + `"},{"text":"a caption"}]`), Error: "blurred"}).
		add(nil, run.Event{Type: run.TypeDecision, Decision: &run.Decision{Label: "verdict", Decision: "reorder", Reasoning: "İstanbul ran out"}})
	storetest.Check(t, r.Update(p.ctx, func(m *run.Metadata) {
		m.Goal, m.Error, m.Command = "Tally mugs", "it was killed", &run.Command{Args: []string{"python", "agent.py"}}
	}))
	r.end()
	for text, want := range map[string][]int{
		"shop-7": nil, "TALLY MUGS": nil, "python agent": nil, "was killed": nil,
		"keep the STOCK": {1}, "GRÖẞEN": {1}, "在庫": {1}, "庫": {1}, "ponder": {1}, "οδος": {1}, "%": {1}, "0%": {1},
		"count_": {2}, `"z":1`: {2}, "c:\\shop\ta": {2}, `C:\\shop`: {2}, `CAFÉ "near" *`: {2}, "*": {2},
		"overloaded": {3}, "a caption": {4}, "blurred": {4}, "verdict": {5}, "reorder": {5}, "istanbul": {5}, "re": {3, 4, 5},
	} {
		hit := p.finds(text, "Shop-7")[0]
		storetest.Equal(t, p.events("Shop-7", text), want)
		if len(want) > 0 && (hit.Event != want[0] || hit.EventID != fmt.Sprint("e", want[0])) || len(want) == 0 && hit.Event != 0 {
			t.Errorf("%q is first in %+v, want %v", text, hit, want)
		}
	}
	for _, text := range []string{picture[100:140], "stock*", "count%items", "1_0", "verdictreorder", "verdict\xffreorder", "\xfe", "mugs python", "庫在"} {
		p.finds(text)
	}
	storetest.Equal(t, *p.finds("STANBUL R", "Shop-7")[0], Hit{5, "e5", "İ", "stanbul r", "an out"})
}

func TestHugeResult(t *testing.T) {
	p := start(t, t.TempDir())
	text := string(storetest.Text("huge", 10<<20)) // base64, but of no medium
	p.record("a").results("small", text, "last").end()
	for _, at := range []int{0, 5 << 20, len(text) - 20} {
		hit := p.finds(text[at:at+20], "a")[0]
		storetest.Equal(t, hit.Match, text[at:at+20])
		storetest.Equal(t, strings.HasPrefix(hit.Before, "…"), at > 0)
		storetest.Equal(t, strings.HasSuffix(hit.After, "…"), at+20 < len(text))
	}
	storetest.Equal(t, p.events("a", text[7<<20:][:20_000]), []int{2})
	p.finds(text[7<<20:][:20_000] + "!")
}

func plainFold(s string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, s)
}

// Few letters, of every length and some that change it when folded, make near
// matches common, also where a string is cut.
func TestAgreesWithLookingEverywhere(t *testing.T) {
	storetest.Check(t, flag.Set("rapid.seed", "1"))
	storetest.Check(t, flag.Set("rapid.checks", "25"))
	word := rapid.StringOfN(rapid.RuneFrom([]rune("abB \nKȺⱥ庫😀")), 1, 12, -1)
	text := rapid.Custom(func(t *rapid.T) string {
		var b strings.Builder
		for range rapid.IntRange(0, 4).Draw(t, "pieces") {
			b.WriteString(strings.Repeat(word.Draw(t, "word"), rapid.SampledFrom([]int{1, 9, 90, 400}).Draw(t, "times")))
		}
		return b.String()
	})
	rapid.Check(t, func(rt *rapid.T) {
		p := start(t, t.TempDir())
		defer p.stop()
		texts := rapid.SliceOfN(text, 1, 12).Draw(rt, "texts")
		r := p.record("0")
		for _, s := range texts {
			if r.results(s); rapid.Bool().Draw(rt, "look") {
				p.finds("absent")
			}
		}
		all := []rune("a" + strings.Join(texts, ""))
		for range 60 {
			from := rapid.IntRange(0, len(all)-1).Draw(rt, "from")
			length := rapid.SampledFrom([]int{1, 2, 3, 8, headLength, headLength + 1, 200, 3000}).Draw(rt, "length")
			q := strings.ToUpper(string(all[from:min(from+length, len(all))]))
			var want []int
			for i, s := range texts {
				if strings.Contains(plainFold(s), plainFold(q)) {
					want = append(want, i+1)
				}
			}
			if got := p.events("0", q); !slices.Equal(got, want) {
				rt.Fatalf("%q is in events %v, want %v", q, got, want)
			}
			if want == nil {
				p.finds(q)
				continue
			}
			hit := p.finds(q, "0")[0]
			around := strings.Trim(hit.Before+hit.Match+hit.After, "…")
			if hit.Event != want[0] || hit.EventID != fmt.Sprint("e", want[0]) || plainFold(hit.Match) != plainFold(q) ||
				!utf8.ValidString(around) || !strings.Contains(texts[want[0]-1], around) {
				rt.Fatalf("%q has the hit %+v, want one in event %d", q, hit, want[0])
			}
		}
	})
}

func TestMatchesAcrossEveryCut(t *testing.T) {
	p := start(t, t.TempDir())
	needle := "<" + string(storetest.Text("needle", 2*overlap)) + ">"
	r, want := p.record("a"), []int{}
	for before := passageSize - len(needle) - 2; before < passageSize+2; before++ {
		r.call(string(run.Quote(strings.Repeat(".", before)+needle)), "")
		r.messages, want = nil, append(want, len(want)+1)
	}
	for _, length := range []int{1, headLength, headLength + 1, overlap + 1, len(needle)} {
		storetest.Equal(t, p.events("a", needle[:length]), want)
	}
}

func TestLiveRunIsFollowedWithoutRepeats(t *testing.T) {
	p := start(t, t.TempDir())
	r := p.record("live")
	for turn := range 4 {
		text := fmt.Sprint("turn ", turn)
		p.finds(text)
		r.results(text).call(string(run.Quote(text)), "")
		if turn%2 == 0 { // another process takes the run up where this one left it
			start(t, p.dir).finds(text, "live")
		}
		p.finds(text, "live")
	}
	storetest.Equal(t, p.events("live", "turn "), []int{1, 3, 5, 7})
}

func TestSharedTextIsKeptOnce(t *testing.T) {
	p := start(t, t.TempDir())
	for _, id := range []string{"base", "fork", "other"} {
		r := p.record(id)
		r.system = string(storetest.Text("system", 100_000))
		r.call(`"`+id[len(id)-1:]+`"`, "").results(id).end()
	}
	p.finds("absent!")
	alone := len(p.passages)
	long := string(storetest.Text("result", 100_000))
	p.record("a").results(long, "one way").end()
	p.record("b").results(long, "another way").end()
	p.finds("absent!")
	const each = 100_000/(passageSize-overlap) + 1
	storetest.Equal(t, []int{alone, len(p.passages) - alone}, []int{each + 3, each + 1})
}

func TestImpatientSearchTellsWhatIsUnread(t *testing.T) {
	p := start(t, t.TempDir())
	for i := range 3 {
		p.record(fmt.Sprint(i)).results("hay", "needle").end()
	}
	p.turn <- struct{}{} // as while a long event is being indexed
	result, err := p.Search(p.ctx, p.runs(), "needle", time.Nanosecond)
	storetest.Check(t, err)
	storetest.Equal(t, result, Result{Found: make([]bool, 3), Unread: 3})
	<-p.turn

	for more := true; more; {
		more, err = p.Step(p.ctx)
		storetest.Check(t, err)
	}
	p.indexed()
	result, err = p.Search(p.ctx, p.runs(), "needle", time.Nanosecond)
	storetest.Check(t, err)
	storetest.Equal(t, result, Result{Found: []bool{true, true, true}})
}

func TestTextBeyondWhatIsHeld(t *testing.T) {
	p := start(t, t.TempDir())
	var odd []string
	for i := range 2 * minShare {
		p.record(fmt.Sprint("r", i)).results(fmt.Sprint("parity ", i%2, " of ", i)).end()
		if i%2 == 1 {
			odd = slices.Insert(odd, 0, fmt.Sprint("r", i))
		}
	}
	p.finds("parity 2")
	p.held = maxHeld
	for i := range 2 * maxRecent {
		p.finds("ty 1 of", odd...)
		p.finds(fmt.Sprint(" of ", 200+i), fmt.Sprint("r", 200+i))
	}
	storetest.Equal(t, p.held, maxHeld)
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{`{"a":"b\"\u00e9","c":["\\"]}`, `"\"\\u0041\""`, "data:;base64," + strings.Repeat("A", 80), "@AZ[`az{ İß\xff庫 Σς"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		valid := strings.ToValidUTF8(text, "\uFFFD")
		storetest.Equal(t, string(fold(nil, []byte(valid))), plainFold(valid))
		var given []string
		newReading(nil, 0).spell(text, 0, func(s string) { given = append(given, s) })
		if slices.ContainsFunc(given, func(s string) bool { return s == "" || !utf8.ValidString(s) }) ||
			text != "" && len(text) < minMedia && !slices.Contains(given, valid) {
			t.Errorf("%q is spelled %q", text, given)
		}
	})
}

func FuzzHeader(f *testing.F) {
	f.Add(header{1, 2, 3, []place{{4, "e4\xfee5", 0}, {5, "e5", overlap}}}.encode())
	f.Add([]byte{version + 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := decodeHeader(data); err == nil {
			again, err := decodeHeader(h.encode())
			if err != nil || !bytes.Equal(again.encode(), h.encode()) {
				t.Errorf("%+v comes back as %+v, %v", h, again, err)
			}
		}
	})
}
