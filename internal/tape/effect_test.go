package tape_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/tape"
)

// tool runs body through the tape, and returns the result's text or the tape's error.
func (c *client) tool(name, arguments string, body func(context.Context) string) string {
	call, err := c.tape.Tool(c.t.Context(), run.ToolCall{Name: name, Arguments: []byte(arguments)}, func(ctx context.Context, call *run.ToolCall) error {
		call.Result.Output = run.Quote(body(ctx))
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return call.Result.Text()
}

func TestAToolAtItsSourceRunsOnceAndJoinsItsCallOnTheWire(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, p, said, ran := newRig(t), providertest.New(t, errand), "", ""
		agent := func(c *client) {
			l.tool = func(name, _ string) string {
				return "<" + c.tool(name, `{"filled_in":1}`, func(context.Context) string { ran += name; return strings.ToUpper(name) }) + ">"
			}
			said = l.run(c)
		}
		base := r.record(p.URL, agent)
		wantEqual(t, "events", base.outline(), errandOutline)
		wantEqual(t, "the caller of c", base.Events[4].Tool.Caller, base.Events[2].ID)
		wantIdentical(t, r.replay(base, agent))
		fork := r.fork(base, 4, run.Edit{Output: ptr("edited")}, p.URL, agent)
		wantEqual(t, "answer", said, "<A>,<edited>,<C>,<D>")
		wantEqual(t, "events", fork.outline(), "llm a=A llm b=edited c=C llm d=D llm")
		wantIdentical(t, r.replay(fork, agent))
		wantEqual(t, "bodies run", ran, "abcdd")
	})
}

func TestWhatAToolDoesWithinIsNotExpectedAgain(t *testing.T) {
	r, p, said := newRig(t), providertest.New(t, numbered), ""
	agent := func(c *client) {
		inner := c.tool("delegate", "{}", func(ctx context.Context) string {
			drawn, err := c.tape.Draw(ctx, run.Runtime{Kind: run.KindUUID})
			must(t, err)
			return textOf(run.FormatChat, c.post(chatPath, chatRequest("inner"), tape.NestedHeader, "1")) + string(drawn.Value)
		})
		drawn, err := c.tape.Draw(t.Context(), run.Runtime{Kind: run.KindUUID})
		must(t, err)
		said = inner + string(drawn.Value)
	}
	base := r.record(p.URL, agent)
	first := said
	if len(base.Events) != 3 || !base.Events[0].Nested || p.Turns()[0].Header.Get(tape.NestedHeader) != "" {
		t.Fatalf("events: %+v", base.Events)
	}
	wantIdentical(t, r.replay(base, agent))
	wantEqual(t, "values", said, first)
}

func TestOtherArgumentsDiverge(t *testing.T) {
	r := newRig(t)
	charge := func(amount int) func(*client) {
		return func(c *client) {
			c.tool("charge", fmt.Sprintf(`{"amount":%d}`, amount), func(context.Context) string {
				wantEqual(t, "the amount charged", amount, 1)
				return "ok"
			})
		}
	}
	d := r.replay(r.record("", charge(1)), charge(2)).Divergence
	if d == nil || d.Reason != tape.Changed || fmt.Sprint(d.Recorded[0], d.Got[0]) != "{arguments.amount 1} {arguments.amount 2}" {
		t.Errorf("got %+v", d)
	}
}

func TestAToolThatHaltsLeavesNoEvent(t *testing.T) {
	halt := errors.New("halt")
	base := newRig(t).record("", func(c *client) {
		_, err := c.tape.Tool(t.Context(), run.ToolCall{Name: "t", Arguments: []byte("{}")}, func(context.Context, *run.ToolCall) error { return halt })
		wantEqual(t, "error", err, halt)
	})
	wantEqual(t, "events", len(base.Events), 0)
}

func TestAStreamLeftOpenEndsWithTheRun(t *testing.T) {
	provider := server(t, func(w http.ResponseWriter, req *http.Request) {
		send(w, wordChunk)
		<-req.Context().Done()
	})
	base := newRig(t).record("", func(c *client) {
		direct := &http.Client{Transport: c.tape.Exchanges(http.DefaultTransport)}
		resp, err := direct.Post(provider+"/gateway"+chatPath, "application/json", http.NoBody)
		must(t, err)
		t.Cleanup(func() { resp.Body.Close() })
	})
	x := base.Events[0].Exchange
	wantEqual(t, "the exchange", fmt.Sprint(x.Path, " ", x.Fault), "/chat/completions abandoned")
}
