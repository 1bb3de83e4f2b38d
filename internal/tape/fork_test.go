package tape_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/tape"
)

func TestForkOfOneParallelResult(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, p, said := newRig(t), providertest.New(t, errand), ""
		base := r.record(p.URL, l.agent(&said))
		fork := r.fork(base, 4, run.Edit{Output: ptr("edited")}, p.URL, l.agent(&said))
		wantEqual(t, "answer", said, "A,edited,C,D")
		wantEqual(t, "events", fork.outline(), "llm a=A llm b=edited c=C llm d=D llm")
		wantEqual(t, "live calls", len(p.Turns())-4, 2)
		wantEqual(t, "drift", len(fork.Drift), 0)
		for i, e := range fork.Events {
			wantEqual(t, fmt.Sprint("event ", e.Number, " keeps its id"), e.ID == base.Events[i].ID, i < 5)
		}
		wantIdentical(t, r.replay(fork, l.agent(&said)))

		second := r.fork(fork, 7, run.Edit{Error: ptr("boom")}, p.URL, l.agent(&said))
		last := p.Turns()[len(p.Turns())-1].Results[3]
		if l.format == run.FormatMessages {
			wantEqual(t, "answer", said, "A,edited,C,boom")
			wantEqual(t, "is_error", last.IsError, true)
		} else {
			wantEqual(t, "answer", said, "A,edited,C,Error: boom")
		}
		wantIdentical(t, r.replay(second, l.agent(&said)))

		r.fork(second, 2, run.Edit{Output: ptr("first")}, p.URL, l.agent(&said))
		wantEqual(t, "answer of a fork before the inherited edits", said, "first,B,C,D")
	})
}

func TestForkPutsDriftBack(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, p, said := newRig(t), providertest.New(t, errand), ""
		base := r.record(p.URL, l.agent(&said))
		l.tool = func(name, _ string) string { return name + " again" }
		fork := r.fork(base, 4, run.Edit{Output: ptr("edited")}, p.URL, l.agent(&said))
		wantEqual(t, "answer", said, "A,edited,C,d again")
		if len(fork.Drift) != 2 || fork.Drift[0].Event != 2 || fork.Drift[1].Event != 5 {
			t.Errorf("drift: %+v", fork.Drift)
		}
	})
}

func TestForkOfModelAndSystem(t *testing.T) {
	eachLoop(t, func(t *testing.T, l loop) {
		r, p, said := newRig(t), providertest.New(t, errand), ""
		sent := func(from int) (list []string) {
			for _, turn := range p.Turns()[from:] {
				list = append(list, turn.Model+" "+turn.System)
			}
			return list
		}
		base := r.record(p.URL, l.agent(&said))
		fork := r.fork(base, 3, run.Edit{System: ptr("Rhyme.")}, p.URL, l.agent(&said))
		wantEqual(t, "requests", fmt.Sprint(sent(4)), "[m Rhyme. m Rhyme. m Rhyme.]")
		wantEqual(t, "events", fork.outline(), errandOutline)
		wantIdentical(t, r.replay(fork, l.agent(&said)))

		second := r.fork(fork, 7, run.Edit{Model: "other", Output: ptr("x")}, p.URL, l.agent(&said))
		wantEqual(t, "requests", fmt.Sprint(sent(7)), "[other Rhyme.]")
		wantEqual(t, "the event's model", second.Events[7].Exchange.Model, "other")
		wantIdentical(t, r.replay(second, l.agent(&said)))
	})
}

// Some servers call every tool call_0, and an agent that polls repeats the
// arguments and often the result too.
func TestRepeatedIDs(t *testing.T) {
	for _, keep := range []int{0, 1, 2} {
		for _, results := range [][]string{{"1", "2", "3", "4", "5"}, {"wait", "wait", "wait", "wait", "wait"}} {
			t.Run(fmt.Sprint("keep ", keep, " ", results[0]), func(t *testing.T) {
				polls := 0
				p := providertest.New(t, func(providertest.Turn) providertest.Reply {
					if polls == len(results) {
						return providertest.Reply{Text: "done"}
					}
					return providertest.Reply{Calls: []providertest.Call{{ID: "call_0", Name: "poll"}}}
				})
				agent := func(c *client) {
					polls = 0
					loop{format: run.FormatChat, prompt: "Go.", keep: keep, tool: func(string, string) string {
						polls++
						return results[polls-1]
					}}.run(c)
				}
				r := newRig(t)
				base := r.record(p.URL, agent)
				wantEqual(t, "events", base.outline(), "llm poll="+strings.Join(results, " llm poll=")+" llm")
				wantIdentical(t, r.replay(base, agent))

				fork := r.fork(base, 6, run.Edit{Output: ptr("edited")}, p.URL, agent)
				edited := slices.Concat(results[:2], []string{"edited"}, results[3:])
				live := p.Turns()[6:]
				wantEqual(t, "live calls", len(live), 3)
				for i, turn := range live {
					want := edited[:3+i]
					if keep > 0 {
						want = want[len(want)-keep:]
					}
					wantEqual(t, "results sent", resultsOf(turn), strings.Join(want, ","))
				}
				wantIdentical(t, r.replay(fork, agent))
			})
		}
	}
}

func TestSubAgentsThatShareIDs(t *testing.T) {
	const n = 6
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) < 2 {
			return providertest.Reply{Calls: []providertest.Call{{ID: "call_0", Name: "look"}}}
		}
		return providertest.Reply{Text: resultsOf(turn)}
	})
	said := make([]string, n)
	agent := func(c *client) {
		var wg sync.WaitGroup
		for i := range n {
			wg.Go(func() {
				step := 0
				said[i] = loop{format: run.FormatChat, prompt: "task " + strconv.Itoa(i), tool: func(string, string) string {
					step++
					return fmt.Sprint(i, ".", step)
				}}.run(c)
			})
		}
		wg.Wait()
	}
	r := newRig(t)
	base := r.record(p.URL, agent)
	at := 0
	for _, e := range base.Events {
		if e.Tool == nil {
			continue
		}
		caller, err := run.Find(base.Events, e.Tool.Caller)
		must(t, err)
		if result := e.Tool.Result.Text(); !strings.Contains(r.request(caller), "task "+result[:1]) {
			t.Errorf("result %s is paired with another sub-agent's call", result)
		} else if result == "3.1" {
			at = e.Number
		}
	}
	wantIdentical(t, r.replay(base, agent))
	fork := r.fork(base, at, run.Edit{Output: ptr("edited")}, p.URL, agent)
	wantEqual(t, "answers", fmt.Sprint(said), "[0.1,0.2 1.1,1.2 2.1,2.2 edited,3.2 4.1,4.2 5.1,5.2]")
	wantEqual(t, "events", len(fork.Events), len(base.Events))
	wantIdentical(t, r.replay(fork, agent))
}

func TestARetryDoesNotTakeAnotherSubAgentsCall(t *testing.T) {
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		switch turn.N {
		case 1, 2:
			return providertest.Reply{Calls: []providertest.Call{{ID: "call_0", Name: "look"}}}
		case 3:
			return providertest.Reply{Status: 529, Text: "overloaded"}
		}
		return providertest.Reply{Text: "done"}
	})
	answer := func(c *client, task string) {
		c.post(chatPath, `{"messages":[{"role":"user","content":"`+task+`"},{"role":"assistant","tool_calls":[{"id":"call_0",`+
			`"function":{"name":"look","arguments":"{}"}}]},{"role":"tool","tool_call_id":"call_0","content":"`+task+`"}]}`)
	}
	base := newRig(t).record(p.URL, func(c *client) {
		asking("one", "two")(c)
		answer(c, "one")
		answer(c, "one")
		answer(c, "two")
	})
	wantEqual(t, "events", base.outline(), "llm llm look=one llm llm look=two llm")
}

func TestARequestAheadOfTheEditWaitsForIt(t *testing.T) {
	var reached atomic.Bool
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if turn.User[0] == "aside" {
			return providertest.Reply{Text: fmt.Sprint("edit reached: ", reached.Load())}
		}
		return errand(turn)
	})
	main := loop{format: run.FormatChat, prompt: "Go.", tool: func(name, _ string) string { return name }}
	r := newRig(t)
	base := r.record(p.URL, func(c *client) { main.run(c); c.ask("aside") })
	r.opts.SetFolder = func(context.Context, run.AppliedEdit) error { reached.Store(true); return nil }
	r.fork(base, 7, run.Edit{Output: ptr("x")}, p.URL, func(c *client) {
		aside := make(chan string)
		go func() { aside <- c.ask("aside") }()
		main.run(c)
		wantEqual(t, "the early request's answer", <-aside, "edit reached: true")
	})
}

func TestAForkThatNeverReachesItsEditCallsNoModel(t *testing.T) {
	r, p, said := newRig(t), providertest.New(t, errand), ""
	l := loop{format: run.FormatChat, prompt: "Go.", tool: func(name, _ string) string { return name }}
	base := r.record(p.URL, l.agent(&said))
	l.prompt = "Stay."
	for reason, agent := range map[tape.Reason]func(*client){tape.Changed: l.agent(&said), tape.Missing: asking()} {
		if d := r.fork(base, 4, run.Edit{Output: ptr("x")}, p.URL, agent).Divergence; d == nil || d.Reason != reason || d.Event != 1 {
			t.Errorf("want %s at event 1, got %+v", reason, d)
		}
	}
	wantEqual(t, "live calls", len(p.Turns())-4, 0)
}

func TestAFileEditTakesHoldBeforeItsEvent(t *testing.T) {
	for at, want := range map[int]string{1: "set a b c d", 2: "set a b c d", 3: "a set b c d", 5: "a set b c d", 8: "a b c d set"} {
		var mu sync.Mutex
		var order []string
		note := func(what string) {
			mu.Lock()
			defer mu.Unlock()
			order = append(order, what)
		}
		r, p, said := newRig(t), providertest.New(t, errand), ""
		l := loop{format: run.FormatChat, prompt: "Go.", tool: func(name, _ string) string { note(name); return name }}
		base := r.record(p.URL, l.agent(&said))
		r.opts.SetFolder = func(context.Context, run.AppliedEdit) error { note("set"); return nil }
		order = nil
		fork := r.fork(base, at, run.Edit{Files: []run.FileEdit{{Path: "f"}}}, p.URL, l.agent(&said))
		wantEqual(t, fmt.Sprint("order in a fork at ", at), strings.Join(order, " "), want)
		wantEqual(t, "events", fork.outline(), base.outline())
		order = nil
		wantIdentical(t, r.replay(fork, l.agent(&said)))
		wantEqual(t, fmt.Sprint("order in the replay of a fork at ", at), strings.Join(order, " "), want)
	}
}

func TestAnEditMustFitItsEvent(t *testing.T) {
	said := ""
	l := loop{format: run.FormatChat, prompt: "Go.", tool: func(name, _ string) string { return name }}
	base := newRig(t).record(providertest.New(t, errand).URL, l.agent(&said))
	for want, edit := range map[string]run.Edit{
		"use --at 7 (d)": {Output: ptr("x")},
		"needs an edit":  {},
		"one change":     {Output: ptr("x"), Error: ptr("y")},
	} {
		if _, err := tape.Branch(base.Script, 8, edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
