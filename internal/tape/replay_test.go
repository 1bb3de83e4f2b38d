package tape_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
)

func numbered(turn providertest.Turn) providertest.Reply {
	return providertest.Reply{Text: fmt.Sprint(turn.User[0], " #", turn.N)}
}

func TestReplayIsIdentical(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, said := newRig(t), ""
		base := r.record(providertest.New(t, errand).URL, l.agent(&said))
		wantEqual(t, "events", base.outline(), errandOutline)
		wantEqual(t, "the caller of c", base.Events[4].Tool.Caller, base.Events[2].ID)
		wantEqual(t, "the first prompt", base.Events[0].Exchange.Prompt, "Go.")
		wantEqual(t, "a later prompt", base.Events[2].Exchange.Prompt, "")
		said = ""
		wantIdentical(t, r.replay(base, l.agent(&said)))
		wantEqual(t, "answer", said, "A,B,C,D")
	})
}

func TestDriftIsReportedOnceAndPutBack(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, said := newRig(t), ""
		base := r.record(providertest.New(t, errand).URL, l.agent(&said))
		l.tool = func(name, _ string) string { return strings.Replace(strings.ToUpper(name), "C", "C in 3 ms", 1) }
		got := r.replay(base, l.agent(&said))
		if got.Divergence != nil || got.Matched != 4 || len(got.Drift) != 1 {
			t.Fatalf("got %+v", got)
		}
		d := got.Drift[0]
		wantEqual(t, "drift", fmt.Sprintf("%d %s %s %s", d.Event, d.Tool, d.Recorded.Text(), d.Got.Text()), "5 c C C in 3 ms")
	})
}

func TestAResultWrittenIntoThePromptCannotDrift(t *testing.T) {
	example := func(result string) func(*client) {
		return func(c *client) {
			c.post(chatPath, `{"messages":[{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"f","arguments":"{}"}}]},`+
				`{"role":"tool","tool_call_id":"x","content":"`+result+`"},{"role":"user","content":"Go."}]}`)
		}
	}
	r := newRig(t)
	base := r.record(providertest.New(t, numbered).URL, example("one"))
	wantEqual(t, "events", base.outline(), "llm")
	if got := r.replay(base, example("two")); got.Divergence == nil || len(got.Drift) > 0 {
		t.Errorf("got %+v", got)
	}
}

func asking(prompts ...string) func(*client) {
	return func(c *client) {
		for _, p := range prompts {
			c.ask(p)
		}
	}
}

func TestDivergence(t *testing.T) {
	r := newRig(t)
	base := r.record(providertest.New(t, numbered).URL, asking("one", "book 2026-05-01", "three"))
	for name, c := range map[string]struct {
		agent   func(*client)
		reason  tape.Reason
		event   int
		matched int
	}{
		"a changed date": {asking("one", "book 2026-05-02", "three"), tape.Changed, 2, 2},
		"stops early":    {asking("one"), tape.Missing, 2, 1},
		"asks again":     {asking("one", "book 2026-05-01", "three", "three"), tape.Extra, 4, 3},
		"asks elsewhere": {func(c *client) { c.do(http.MethodGet, "/v1/models", "") }, tape.Extra, 1, 0},
	} {
		got := r.replay(base, c.agent)
		if d := got.Divergence; d == nil || d.Reason != c.reason || d.Event != c.event || got.Matched != c.matched {
			t.Errorf("%s: got %d matched, %+v", name, got.Matched, d)
		}
	}

	d := r.replay(base, asking("book 2026-05-02")).Divergence
	if !slices.Contains(d.Recorded, wire.Field{Path: "messages[0].content", Text: "book 2026-05-01"}) ||
		!slices.Contains(d.Got, wire.Field{Path: "messages[0].content", Text: "book 2026-05-02"}) {
		t.Errorf("the miss is not set against the nearest request: %+v", d)
	}
}

func TestAMissIsNotRetried(t *testing.T) {
	r := newRig(t)
	r.replay(r.record(providertest.New(t, numbered).URL, asking("one")), func(c *client) {
		for path, status := range map[string]int{"/v1/messages": 409, chatPath: 400, "/v1/responses": 400} {
			a := c.post(path, chatRequest("two"))
			wantEqual(t, path, a.status, status)
			wantEqual(t, "x-should-retry", a.header.Get("X-Should-Retry"), "false")
			if message := read(wire.FormatOf("POST", wire.Endpoint(path)), a).Error; !strings.Contains(message, "not in the recording") {
				t.Errorf("%s: the error is %q", path, message)
			}
		}
	})
}

func TestEqualRequestsAreAnsweredInOrder(t *testing.T) {
	r, got := newRig(t), ""
	agent := func(c *client) { got = c.ask("roll") + ", " + c.ask("roll") + ", " + c.ask("roll") }
	wantIdentical(t, r.replay(r.record(providertest.New(t, numbered).URL, agent), agent))
	wantEqual(t, "answers", got, "roll #1, roll #2, roll #3")
}

func TestConcurrentCallsReplayInAnyOrder(t *testing.T) {
	const n = 20
	var all sync.WaitGroup
	all.Add(n)
	provider := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		all.Done()
		all.Wait() // all twenty are under way at once
		return numbered(turn)
	})
	together := func(into []string) func(*client) {
		return func(c *client) {
			var wg sync.WaitGroup
			for i := range n {
				wg.Go(func() { into[i] = c.ask(strconv.Itoa(i)) })
			}
			wg.Wait()
		}
	}
	r, want, got := newRig(t), make([]string, n), make([]string, n)
	base := r.record(provider.URL, together(want))
	wantIdentical(t, r.replay(base, together(got)))
	wantEqual(t, "answers", fmt.Sprint(got), fmt.Sprint(want))
	for seed := range uint64(5) {
		wantIdentical(t, r.replay(base, func(c *client) {
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
				wantEqual(t, "answer", c.ask(strconv.Itoa(i)), want[i])
			}
		}))
	}
}

func TestIgnoreRules(t *testing.T) {
	traced := func(id string) func(*client) {
		return func(c *client) {
			c.post(chatPath, `{"metadata":{"trace":"`+id+`"},"messages":[{"role":"user","content":"ticket req-`+id+`"}]}`)
		}
	}
	r := newRig(t)
	base := r.record(providertest.New(t, numbered).URL, traced("17"))
	r.ignore = []string{"metadata.trace"}
	if r.replay(base, traced("42")).Divergence == nil {
		t.Error("a rule for a field hid a change of text")
	}
	r.ignore = append(r.ignore, `req-\d+`)
	wantIdentical(t, r.replay(base, traced("42")))
}

func TestCallsWithoutResultAreEvents(t *testing.T) {
	r := newRig(t)
	base := r.record(providertest.New(t, errand).URL, asking("Go."))
	if len(base.Events) != 2 || !base.Events[1].Tool.Unanswered {
		t.Fatalf("got %s", base.outline())
	}
	wantIdentical(t, r.replay(base, asking("Go.")))
	if _, err := tape.Branch(base.Script, 2, run.Edit{Output: ptr("x")}); err == nil {
		t.Error("a call with no result could be edited")
	}
}

func TestPathsAreMappedBothWays(t *testing.T) {
	provider := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) < 2 {
			return providertest.Reply{Calls: []providertest.Call{{Name: "write", Arguments: `{"path":"/home/user/project/notes.txt"}`}}}
		}
		return providertest.Reply{Text: "done"}
	})
	eachLoop(t, func(t *testing.T, l loop) {
		r, said := newRig(t), ""
		var written []string
		l.prompt, l.tool = "Work in /home/user/project.", func(_, arguments string) string {
			written = append(written, arguments)
			return "wrote " + arguments
		}
		base := r.record(provider.URL, l.agent(&said))

		r.opts.Moves = []wire.Move{{From: "/scratch/copy", To: "/home/user/project"}}
		l.prompt, written = "Work in /scratch/copy.", nil
		wantIdentical(t, r.replay(base, l.agent(&said)))
		r.fork(base, 2, run.Edit{Output: ptr("no")}, provider.URL, l.agent(&said))
		wantEqual(t, "paths written", fmt.Sprint(slices.Compact(written)), `[{"path":"/scratch/copy/notes.txt"}]`)
		wantEqual(t, "writes", len(written), 4)
	})
}
