package diff_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func compare(t *testing.T, blobs *difftest.Blobs, a, b *difftest.Script) *diff.Comparison {
	t.Helper()
	c, err := diff.Runs(t.Context(), blobs, a.Side, b.Side)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expect checks the first divergence (0 for none) and each row that is not Same.
func expect(t *testing.T, c *diff.Comparison, first int, rows ...string) {
	t.Helper()
	number := func(s *diff.Step) string {
		if s == nil {
			return "_"
		}
		return fmt.Sprint(s.Number)
	}
	var got []string
	for _, r := range c.Rows {
		line := fmt.Sprintf("%s %s %s", r.Status, number(r.A), number(r.B))
		for _, f := range r.Changes {
			if r.Status == diff.Changed {
				line += "; " + f.Field + ": " + marked(f.Spans)
			}
		}
		if r.Status != diff.Same {
			got = append(got, line)
		}
	}
	if d := cmp.Diff(rows, got); d != "" {
		t.Errorf("rows: -want +got:\n%s", d)
	}
	var want *int
	if first != 0 {
		want = &first
	}
	if d := cmp.Diff(want, c.FirstDivergence); d != "" {
		t.Errorf("first divergence: -want +got:\n%s", d)
	}
}

func checkStock(blobs *difftest.Blobs, id string) *difftest.Script {
	return difftest.New(blobs, id).User("Order a lamp.").Use("stock", `{"sku":"lamp"}`, `{"stock": 3}`)
}

func order(s *difftest.Script) *difftest.Script {
	return s.Use("order", `{"sku":"lamp"}`, "placed").Say("The lamp is ordered.")
}

func TestIDsTimesAndSignaturesAreNoContent(t *testing.T) {
	blobs := new(difftest.Blobs)
	script := func(id, arguments string) *difftest.Script {
		s := order(checkStock(blobs, id)).User("And a desk?").Use("stock", arguments, "0")
		return s.Reply(wire.Block{Type: wire.BlockThinking, Thinking: "None left.", Signature: id})
	}
	a, b := script("a", `{"sku":"desk","n":1}`), script("b", `{"n":1.0, "sku":"desk"}`)
	b.Last().DurationMS, b.Last().Exchange.Usage = 9, run.Usage{InputTokens: 1}
	c := compare(t, blobs, a, b)
	expect(t, c, 0)
	if c.Differs() || len(c.Rows) != len(a.Events) {
		t.Errorf("Differs() = %t with %d rows", c.Differs(), len(c.Rows))
	}
	if b.Metadata.Status = run.StatusFailed; !compare(t, blobs, a, b).Differs() {
		t.Error("a failed run does not differ from one that is ok")
	}
}

func TestEditedResult(t *testing.T) {
	blobs := new(difftest.Blobs)
	base := checkStock(blobs, "base")
	fork := base.Fork("fork", 2, run.Edit{Output: new(`{"stock": 0}`)}).Say("The lamp is sold out.")
	order(base)
	c := compare(t, blobs, base, fork)
	expect(t, c, 2,
		`changed 2 2; result: {"stock": [-3-]{+0+}}`,
		"removed 3 _", "removed 4 _", "changed 5 3; reply: The lamp is [-ordered-]{+sold out+}.")
	if !c.Rows[1].B.Edited || c.Edit.Fork != "fork" || c.Edit.At != 2 {
		t.Errorf("the edit is %+v, on %+v", c.Edit, c.Rows[1].B)
	}
	if n := blobs.Reads(base.Events[0].Exchange.Request); n != 0 {
		t.Errorf("the shared request was read %d times", n)
	}
}

func TestEditedEventKeepsItsPartnerWhenALaterOneEqualsIt(t *testing.T) {
	blobs := new(difftest.Blobs)
	base := checkStock(blobs, "base")
	fork := base.Fork("fork", 2, run.Edit{Output: new("busy")}).Use("stock", `{"sku":"lamp"}`, `{"stock": 3}`)
	expect(t, compare(t, blobs, order(base), order(fork)), 2,
		`changed 2 2; result: [-{"stock": 3}-]{+busy+}`, "added _ 3", "added _ 4")
}

func TestChangedSettingIsShownOnce(t *testing.T) {
	blobs := new(difftest.Blobs)
	base := checkStock(blobs, "base")
	fork := base.Fork("fork", 3, run.Edit{Model: "scripted-2", System: new("You run a fictional bar.")})
	detour := base.Fork("detour", 3, run.Edit{Model: "scripted-2"}).Use("price", `{}`, "9")
	expect(t, compare(t, blobs, order(base), order(fork)), 3,
		"changed 3 3; model: scripted-[-1-]{+2+}; system: You run a fictional [-shop-]{+bar+}.")
	if first := compare(t, blobs, base, order(detour)).Rows[2]; first.Status != diff.Changed || first.Changes[0].Field != diff.FieldModel {
		t.Errorf("the first call to the other model is %+v", first)
	}
}

func TestChangedTools(t *testing.T) {
	blobs := new(difftest.Blobs)
	a, b := difftest.New(blobs, "a"), difftest.New(blobs, "b")
	a.Tools = []wire.Tool{{Name: "stock", Description: "Counts items."}}
	b.Tools = []wire.Tool{{Name: "stock", Description: "Counts boxes."}, {Name: "void"}}
	expect(t, compare(t, blobs, order(a.User("Go.")), order(b.User("Go."))), 1,
		"changed 1 1; tools: stock{+, void+}; tools.stock: Counts [-items-]{+boxes+}.")
}

func TestInsertedStepMarksOnlyItself(t *testing.T) {
	for _, prefixes := range [][2]string{{"a-", "b-"}, {"evt_", "evt_"}} {
		blobs := new(difftest.Blobs)
		a, b := difftest.New(blobs, "a"), difftest.New(blobs, "b")
		a.IDPrefix, b.IDPrefix = prefixes[0], prefixes[1]
		order(a.User("Go.").Say("What?").User("A lamp.").Say("Sure?").User("Yes."))
		order(b.User("Go.").Say("What?").User("Wait.").Use("clock", `{}`, "noon").Say("Well?").User("A lamp.").Say("Really?").User("Yes."))
		expect(t, compare(t, blobs, a, b), 2, "added _ 2", "added _ 3", "added _ 4", "changed 2 5; reply: [-Sure-]{+Really+}?")
		expect(t, compare(t, blobs, b, a), 2, "removed 2 _", "removed 3 _", "removed 4 _", "changed 5 2; reply: [-Really-]{+Sure+}?")
	}
}

func TestIDsDecideBetweenEqualEvents(t *testing.T) {
	blobs := new(difftest.Blobs)
	poll := run.Event{Type: run.TypeToolCall, Tool: &run.ToolCall{Name: "poll"}}
	a, b := difftest.New(blobs, "a").Append(poll).Append(poll), difftest.New(blobs, "b").Append(poll)
	b.Last().ID = a.Last().ID
	expect(t, compare(t, blobs, a, b), 1, "removed 1 _")
}

func TestOtherEvents(t *testing.T) {
	blobs := new(difftest.Blobs)
	script := func(id string) *difftest.Script {
		value := run.Quote(id)
		return difftest.New(blobs, id).
			Append(run.Event{Type: run.TypeRuntime, Runtime: &run.Runtime{Kind: "random_uuid", Value: value}}).
			Append(run.Event{Type: run.TypeDecision, Decision: &run.Decision{Label: "route", Decision: id}}).
			Append(run.Event{Type: run.TypeLLMCall, Exchange: &run.Exchange{
				Format: run.FormatPlain, Method: "GET", Path: "/models?after=" + id, Response: []byte("[]"),
			}}).User("Go.")
	}
	expect(t, compare(t, blobs, script("a").Say("Done."), script("b").Refuse(429, "slow down").Say("Done.")), 1,
		"changed 1 1; value: [-a-]{+b+}", "changed 2 2; decision: [-a-]{+b+}", "changed 3 3; request: after=[-a-]{+b+}", "added _ 4")
}

func TestFailedCallStandsAgainstTheNextAndNotTheLastReply(t *testing.T) {
	blobs := new(difftest.Blobs)
	c := compare(t, blobs, order(checkStock(blobs, "a").Use("price", `{}`, "9")), checkStock(blobs, "b").Refuse(404, "no such model"))
	if r := c.Rows[2]; r.A == nil || r.B == nil || r.A.Number != 3 || r.B.Number != 3 {
		t.Errorf("the third row is %+v", r)
	}
}

func TestFilesAndFileEdit(t *testing.T) {
	blobs := new(difftest.Blobs)
	base := checkStock(blobs, "base")
	base.Metadata.StartSnapshot = blobs.Tree()
	base.Last().Snapshot = blobs.Tree("gone", "x\n", "rules.md", "Be brief.\nBe kind.\n")
	fork := base.Fork("fork", 3, run.Edit{Files: []run.FileEdit{{Path: "rules.md", Content: []byte("Be exact.\nBe kind.\n")}}})
	order(base).Metadata.Status = run.StatusInterrupted // so it has no end snapshot
	order(fork).Metadata.EndSnapshot = blobs.Tree("new.bin", "\x00", "rules.md", "Be exact.\nBe kind.\n")

	c := compare(t, blobs, base, fork)
	got, _ := json.Marshal(c.Files)
	want := `[{"path":"gone","status":"removed","added":0,"removed":1},` +
		`{"path":"new.bin","status":"added","added":0,"removed":0,"binary":true},` +
		`{"path":"rules.md","status":"changed","added":1,"removed":1}]`
	if string(got) != want {
		t.Errorf("files are %s", got)
	}
	if got := marked(c.Edit.Changes[0].Spans); got != "Be [-brief-]{+exact+}.\nBe kind.\n" {
		t.Errorf("the edit is %q", got)
	}
	if c := compare(t, blobs, fork, order(checkStock(blobs, "bare"))); c.FilesCompared || c.Differs() {
		t.Errorf("against a run without files: %+v", c.Files)
	}
	fork.Metadata.Agent = &run.Agent{Detached: &run.Detached{From: 2}}
	if c := compare(t, blobs, base, fork); c.FilesCompared {
		t.Errorf("against a fork that ran no tool: %+v", c.Files)
	}
}

func TestJSONOfEmptyRuns(t *testing.T) {
	blobs := new(difftest.Blobs)
	got, err := json.Marshal(compare(t, blobs, difftest.New(blobs, "a"), difftest.New(blobs, "b")))
	if err != nil || !strings.Contains(string(got), `"first_divergence":null,"rows":[],"files":[]`) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMissingRequestIsAnError(t *testing.T) {
	blobs := new(difftest.Blobs)
	_, err := diff.Runs(t.Context(), blobs, checkStock(new(difftest.Blobs), "lost").Side, difftest.New(blobs, "b").Side)
	if err == nil || !strings.Contains(err.Error(), "run lost: read the request of event 1") {
		t.Errorf("got %v", err)
	}
}

func TestLongRunsWithManyInsertions(t *testing.T) {
	blobs := new(difftest.Blobs)
	a, b := difftest.New(blobs, "a"), difftest.New(blobs, "b")
	for i := range 5000 {
		if i%10 == 9 {
			b.Forget().User("Pause.").Say("Paused.")
		}
		for _, s := range []*difftest.Script{a, b} {
			s.Forget().User("Next.").Use("read", fmt.Sprintf(`{"page":%d}`, i%7), "text")
		}
	}
	counts := map[diff.Status]int{}
	for _, r := range compare(t, blobs, a, b).Rows {
		counts[r.Status]++
	}
	if d := cmp.Diff(map[diff.Status]int{diff.Same: 10_000, diff.Added: 500}, counts); d != "" {
		t.Errorf("-want +got:\n%s", d)
	}
}

func TestRowsHoldEveryEventOnceInOrder(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		blobs := new(difftest.Blobs)
		var steps [2][]int
		var sides [2]diff.Side
		for i := range sides {
			s := difftest.New(blobs, rapid.SampledFrom([]string{"x", "y"}).Draw(t, "id")).User("Go.")
			steps[i] = rapid.SliceOfN(rapid.IntRange(0, 5), 0, 12).Draw(t, "steps")
			for _, step := range steps[i] {
				if step < 4 {
					s.Use(fmt.Sprint("tool", step/2), `{}`, fmt.Sprint(step))
				} else {
					s.Say(fmt.Sprint(step)).User("More.")
				}
			}
			sides[i] = s.Side
		}
		c, err := diff.Runs(ctx, blobs, sides[0], sides[1])
		if err != nil {
			t.Fatal(err)
		}
		var seen [2]int
		for _, r := range c.Rows {
			for i, s := range []*diff.Step{r.A, r.B} {
				if s != nil {
					if seen[i]++; s.Number != seen[i] {
						t.Fatalf("event %d stands in place %d", s.Number, seen[i])
					}
				}
			}
			if r.A != nil && r.B != nil && (r.A.Type != r.B.Type || r.A.Name != r.B.Name) {
				t.Fatalf("%+v is paired with %+v", r.A, r.B)
			}
		}
		if seen != [2]int{len(sides[0].Events), len(sides[1].Events)} || c.Differs() == slices.Equal(steps[0], steps[1]) {
			t.Fatalf("the rows hold %v events, and Differs() = %t", seen, c.Differs())
		}
	})
}

func TestWhatARequestAddsInOpenAIFormats(t *testing.T) {
	const history = `{"role":"developer","content":"Be SIDE."},{"role":"user","content":"old SIDE"},{"role":"assistant","content":"ok"},`
	for format, body := range map[run.Format]string{
		run.FormatChat: `{"messages": [` + history + `{"role":"assistant","tool_calls":[{"id":"SIDE","function":{"name":"f"}}]},
			{"role":"tool","tool_call_id":"SIDE","content":"SIDE"}, {"role":"user","content":"new SIDE"}],"model":"m"}`,
		run.FormatResponses: `{"model":"m","input":[` + history + `{"type":"function_call","call_id":"SIDE","name":"f"},
			{"type":"function_call_output","call_id":"SIDE","output":"SIDE"}, {"role":"user","content":"new SIDE"}]}`,
	} {
		blobs := new(difftest.Blobs)
		script := func(id string) *difftest.Script {
			x := &run.Exchange{Format: format, Request: blobs.Add([]byte(strings.ReplaceAll(body, "SIDE", id)))}
			return difftest.New(blobs, id).User("Go.").Say("Well?").Append(run.Event{Type: run.TypeLLMCall, Exchange: x})
		}
		expect(t, compare(t, blobs, script("a"), script("b")), 2, "changed 2 2; system: Be [-a-]{+b+}.; prompt: new [-a-]{+b+}")
	}
}
