package tape_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
)

// answering returns a chat request that carries one result, and then whatever follows.
func answering(prompt, id, name, result, following string) string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q},{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":%q,"arguments":"{}"}}]},`+
		`{"role":"tool","tool_call_id":%[2]q,"content":%[4]q}%s]}`, prompt, id, name, result, following)
}

// firstCalls scripts a model that makes the calls, and then repeats the results that it is sent.
func firstCalls(t *testing.T, calls ...providertest.Call) *providertest.Server {
	return providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) == 0 && turn.User[0] != "title" {
			return providertest.Reply{Calls: calls}
		}
		return providertest.Reply{Text: resultsOf(turn)}
	})
}

func TestResultsOfOneRoundSentApart(t *testing.T) {
	r, p, said := newRig(t), firstCalls(t, providertest.Call{ID: "1", Name: "a"}, providertest.Call{ID: "2", Name: "b"}), ""
	agent := func(c *client) {
		c.ask("go")
		said = textOf(run.FormatChat, c.post(chatPath, answering("go", "1", "a", "A", ""))) + " " +
			textOf(run.FormatChat, c.post(chatPath, answering("go", "2", "b", "B", "")))
	}
	fork := r.fork(r.record(p.URL, agent), 2, run.Edit{Output: ptr("edited")}, p.URL, agent)
	wantEqual(t, "answers", said, "edited B")
	wantIdentical(t, r.replay(fork, agent))
}

func TestAnEditSparesAnExampleWithTheSameID(t *testing.T) {
	r, p, said := newRig(t), firstCalls(t, providertest.Call{ID: "call_0", Name: "stock"}), ""
	agent := func(c *client) {
		c.ask("go")
		c.post(chatPath, answering("go", "call_0", "stock", "3", ""))
		said = textOf(run.FormatChat, c.post(chatPath, answering("example", "call_0", "weather", "sunny", `,{"role":"assistant","content":"Sunny."},{"role":"user","content":"Now you."}`)))
	}
	r.fork(r.record(p.URL, agent), 2, run.Edit{Output: ptr("edited")}, p.URL, agent)
	wantEqual(t, "the example's result", said, "sunny")
}

func TestCompactionSeesEditsAndDrift(t *testing.T) {
	var compacted atomic.Value
	provider := server(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if strings.HasSuffix(req.URL.Path, "/compact") {
			compacted.Store(string(body))
		}
		if !strings.Contains(string(body), "function_call") {
			fmt.Fprint(w, `{"output":[{"type":"function_call","call_id":"c","name":"a","arguments":"{}"}]}`)
		}
	})
	const history = `{"input":[{"role":"user","content":"go"},{"type":"function_call","call_id":"c","name":"a","arguments":"{}"},{"type":"function_call_output","call_id":"c","output":%q}]}`
	agent := func(result string) func(*client) {
		return func(c *client) {
			c.post("/v1/responses", `{"input":[{"role":"user","content":"go"}]}`)
			c.post("/v1/responses/compact", fmt.Sprintf(history, result))
		}
	}
	r := newRig(t)
	base := r.record(provider, agent("1 ms"))
	if got := r.replay(base, agent("2 ms")); got.Divergence != nil || len(got.Drift) != 1 {
		t.Errorf("got %+v", got)
	}
	r.fork(base, 2, run.Edit{Output: ptr("edited")}, provider, agent("1 ms"))
	wantEqual(t, "compacted", compacted.Load(), any(fmt.Sprintf(history, "edited")))
}

func TestTheEditWaitsForASlowerSubAgent(t *testing.T) {
	r, p := newRig(t), firstCalls(t, providertest.Call{ID: "1", Name: "a"})
	base := r.record(p.URL, func(c *client) {
		asking("slow", "quick")(c)
		c.post(chatPath, answering("slow", "1", "a", "S", ""))
		c.post(chatPath, answering("quick", "1", "a", "Q", ""))
	})
	var slowDone atomic.Bool
	r.opts.SetFolder = func(context.Context, run.AppliedEdit) error {
		wantEqual(t, "the slow tool had ended when the folder was set", slowDone.Load(), true)
		return nil
	}
	fork := r.fork(base, 5, run.Edit{Output: ptr("edited")}, p.URL, func(c *client) {
		asking("slow", "quick")(c)
		var quick sync.WaitGroup
		quick.Go(func() {
			wantEqual(t, "answer", textOf(run.FormatChat, c.post(chatPath, answering("quick", "1", "a", "Q", ""))), "edited")
		})
		for _, busy := c.tape.Progress(); !busy; _, busy = c.tape.Progress() { //nolint:revive // until the quick one's request has come
		}
		slowDone.Store(true)
		c.post(chatPath, answering("slow", "1", "a", "S", ""))
		quick.Wait()
	})
	wantEqual(t, "skipped", len(fork.Skipped), 0)
}

func TestAForkWhoseAgentDropsASideCallStillReplays(t *testing.T) {
	t.Parallel()
	r, p := newRig(t), firstCalls(t, providertest.Call{ID: "1", Name: "a"})
	agent := func(c *client) {
		c.ask("go")
		c.post(chatPath, answering("go", "1", "a", "A", ""))
	}
	base := r.record(p.URL, func(c *client) { c.ask("title"); agent(c) })
	fork := r.fork(base, 3, run.Edit{Output: ptr("edited")}, p.URL, agent)
	wantEqual(t, "skipped", fmt.Sprint(fork.Skipped, fork.Divergence), "[1] <nil>")
	wantIdentical(t, r.replay(fork, agent))
}

func TestAForkThatHasDivergedNeverGoesLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	agent := func(c *client) { c.tool("a", "{}", func(context.Context) string { return "A" }) }
	fork := r.fork(r.record("", agent), 1, run.Edit{Output: ptr("edited")}, "", func(c *client) {
		_, _ = c.tape.Draw(t.Context(), run.Runtime{Kind: run.KindNow}) // and the error is ignored
		agent(c)
	})
	if fork.Divergence == nil {
		t.Error("no divergence")
	}
}

func TestAModelEditKeepsToItsProvider(t *testing.T) {
	r, p := newRig(t), providertest.New(t, numbered)
	agent := func(c *client) { c.post("/v1/messages", chatRequest("a")); c.ask("b") }
	first := r.fork(r.record(p.URL, agent), 1, run.Edit{Model: "claude"}, p.URL, agent)
	wantEqual(t, "models", p.Turns()[2].Model+" "+p.Turns()[3].Model, "claude m")
	wantIdentical(t, r.replay(r.fork(first, 2, run.Edit{Model: "gpt"}, p.URL, agent), agent))
	wantEqual(t, "model", p.Turns()[4].Model, "gpt")
}

func TestAnErrorWithinAStreamIsAFailure(t *testing.T) {
	provider := server(t, func(w http.ResponseWriter, req *http.Request) {
		send(w, `data: {"error":{"message":"Incorrect key: `+req.Header.Get("Authorization")+`"}}`+"\n\n"+doneChunk)
	})
	x := newRig(t).record(provider, func(c *client) { c.post(chatPath, chatRequest("x"), "Authorization", "Bearer SECRET-0123") }).Events[0].Exchange
	if stored := x.Error + string(x.Response); !x.Failed() || strings.Contains(stored, "SECRET") {
		t.Errorf("stored: %s", stored)
	}
}

func TestALaterResultIsNotTakenForASharedOneWithItsID(t *testing.T) {
	r, p, said := newRig(t), firstCalls(t, providertest.Call{ID: "1", Name: "a"}), ""
	// The events are then put in the order of a run in which the first two results' replies came last.
	base := r.record(p.URL, func(c *client) {
		asking("edited", "slow")(c)
		c.post(chatPath, answering("slow", "1", "a", "S", ""))
		c.post(chatPath, answering("edited", "1", "a", "E", ""))
		c.ask("late")
		c.post(chatPath, answering("late", "1", "a", "L", ""))
	})
	e := base.Events
	base.Events = []run.Event{e[0], e[1], e[2], e[4], e[6], e[7], e[8], e[3], e[5]}
	for i := range base.Events {
		base.Events[i].Number = i + 1
	}
	r.fork(base, 4, run.Edit{Output: ptr("x")}, p.URL, func(c *client) {
		asking("edited", "slow")(c)
		var wg sync.WaitGroup
		wg.Go(func() { said = textOf(run.FormatChat, c.post(chatPath, answering("slow", "1", "a", "S", ""))) })
		c.post(chatPath, answering("edited", "1", "a", "E", ""))
		wg.Wait()
	})
	wantEqual(t, "the slow sub-agent's result", said, "S")
}
