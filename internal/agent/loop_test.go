package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// asksOnce is a provider that makes calls, and then ends its turn.
func asksOnce(t *testing.T, calls ...providertest.Call) *providertest.Server {
	return providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) == 0 {
			return providertest.Reply{Thinking: "pondering", Text: "looking", Calls: calls}
		}
		return providertest.Reply{Text: "done"}
	})
}

func TestParallelResultsGoBackInCallOrder(t *testing.T) {
	for _, m := range models {
		server := asksOnce(t, providertest.Call{Name: "slow"}, providertest.Call{Name: "quick"}, providertest.Call{Name: "absent"})
		loop, tape := calling(m, server.URL)
		quickRan := make(chan struct{})
		slow, err := agent.NewTool("slow", "", func(context.Context, struct{}) (string, error) { <-quickRan; return "a<b", nil })
		must(t, err)
		quick, err := agent.NewTool("quick", "", func(context.Context, struct{}) (int, error) { close(quickRan); return 0, errors.New("no luck") })
		must(t, err)
		loop.System, loop.Tools = "be brief", []agent.Tool{slow, quick}

		answer, err := loop.Run(t.Context(), goal("go"))
		must(t, err)
		last := server.Turns()[1]
		wantEqual(t, "outcome", []any{answer, last.Format, last.Stream, last.System, last.Tools, len(tape.calls), last.Results[0].Text},
			[]any{"done", string(m.Format), true, "be brief", []string{"slow", "quick"}, 3, "a<b"})
		wantIn(t, last.Results[1].Text, "no luck")
		wantIn(t, last.Results[2].Text, `no tool named "absent"`, "slow, quick")
		wantEqual(t, "failure is marked", last.Results[1].IsError || strings.HasPrefix(last.Results[1].Text, "Error: "), true)
		checkAcceptable(t, m.Format, tape.requests[1])
	}
}

func TestAToolsErrorHaltsASequentialRound(t *testing.T) {
	server := asksOnce(t, providertest.Call{Name: "a"}, providertest.Call{Name: "halt"}, providertest.Call{Name: "a"})
	loop, tape := calling(claude, server.URL)
	loop.Sequential = true
	loop.Tools = []agent.Tool{echo("a"), {Name: "halt", Run: func(context.Context, *run.ToolCall) error { return &run.Needs{Tool: "halt"} }}}
	answer, err := loop.Run(t.Context(), goal("go"))
	_, needs := errors.AsType[*run.Needs](err)
	wantEqual(t, "outcome", []any{answer, needs, len(tape.calls), len(tape.requests)}, []any{"looking", true, 1, 1})
}

func TestDecisions(t *testing.T) {
	server := asksOnce(t,
		providertest.Call{ID: "c1", Name: run.DecisionTool, Arguments: `{"decision":"#142","label":"cause","reasoning":"r","alternatives":["#1"]}`},
		providertest.Call{Name: run.DecisionTool, Arguments: `{"decision":142}`})
	loop, tape := calling(claude, server.URL)
	loop.Decisions, tape.overrule = true, "#138"
	_, err := loop.Run(t.Context(), goal("go"))
	must(t, err)
	wantEqual(t, "decisions", tape.decisions,
		[]run.Decision{{Decision: "#142", Label: "cause", Reasoning: "r", Alternatives: json.RawMessage(`["#1"]`), CallID: "c1"}})
	wantEqual(t, "tool calls", len(tape.calls), 1)
	wantIn(t, server.Turns()[1].Results[0].Text, "is now: #138")
	wantIn(t, server.Turns()[1].Results[1].Text, "bad arguments", `"decision"`)
}

func TestLimits(t *testing.T) {
	const again = `{"content":[{"type":"text","text":"so far"},{"type":"tool_use","id":"c","name":"a","input":{}}],"stop_reason":"tool_use",
		"usage":{"input_tokens":10,"cache_read_input_tokens":80,"output_tokens":10}}`
	for _, c := range []struct {
		steps, requests int
		tokens          int64
		want            error
	}{{3, 3, 0, agent.ErrStepLimit}, {0, agent.DefaultMaxSteps, 0, agent.ErrStepLimit}, {0, 2, 150, agent.ErrTokenLimit}} {
		loop, tape := replaying(claude, again)
		loop.Tools, loop.MaxSteps, loop.MaxTokens = []agent.Tool{echo("a")}, c.steps, c.tokens
		answer, err := loop.Run(t.Context(), goal("go"))
		wantEqual(t, "outcome", []any{answer, errors.Is(err, c.want), len(tape.requests)}, []any{"so far", true, c.requests})
	}
}

func TestCancellationWithinAToolRecordsNoResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	loop, tape := calling(gpt, asksOnce(t, providertest.Call{Name: "wait"}).URL)
	wait, err := agent.NewTool("wait", "", func(ctx context.Context, _ struct{}) (int, error) { cancel(); return 0, ctx.Err() })
	must(t, err)
	loop.Tools = []agent.Tool{wait}
	_, err = loop.Run(ctx, goal("go"))
	wantEqual(t, "outcome", []any{errors.Is(err, context.Canceled), len(tape.calls)}, []any{true, 0})
}

func TestNextGivesFurtherTurns(t *testing.T) {
	for _, m := range models {
		loop, tape := replaying(m, finalReply(m.Format))
		turns := 0
		loop.Next = func() (string, bool) { turns++; return "and then?", turns < 3 }
		_, err := loop.Run(t.Context(), nil)
		must(t, err)
		wantEqual(t, "messages", len(wire.ReadRequest(m.Format, []byte(tape.requests[1])).Messages), 3)
		checkAcceptable(t, m.Format, tape.requests[1])
	}
}

func TestStopReasons(t *testing.T) {
	const (
		cutCall = `{"content":[{"type":"tool_use","id":"c","name":"a","input":{}}],"stop_reason":"max_tokens"}`
		paused  = `{"content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}}],"stop_reason":"pause_turn"}`
	)
	for name, c := range map[string]struct {
		model    run.Model
		replies  []string
		want     error
		requests int
		last     string
	}{
		"refusal":        {claude, []string{strings.Replace(cutCall, "max_tokens", "refusal", 1)}, agent.ErrRefused, 1, ""},
		"context window": {claude, []string{strings.Replace(cutCall, "max_tokens", "model_context_window_exceeded", 1)}, agent.ErrCutOff, 1, ""},
		"text cut off":   {claude, []string{`{"content":[{"type":"text","text":"ha"}],"stop_reason":"max_tokens"}`}, agent.ErrCutOff, 1, ""},
		"call cut once":  {claude, []string{cutCall, finalReply(run.FormatMessages)}, nil, 2, `"max_tokens":64000`},
		"call cut twice": {claude, []string{cutCall}, agent.ErrCutOff, 2, ""},
		"pause":          {claude, []string{paused, finalReply(run.FormatMessages)}, nil, 2, `"name":"web_search","input":{}}]}]`},
		"chat length": {local, []string{`{"choices":[{"message":{"tool_calls":[{"id":"c","function":{"name":"a","arguments":"{"}}]},"finish_reason":"length"}]}`},
			agent.ErrCutOff, 1, ""},
		"chat refusal": {local, []string{`{"choices":[{"message":{"refusal":"no"},"finish_reason":"stop"}]}`}, agent.ErrRefused, 1, ""},
		"responses incomplete": {gpt, []string{`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},
			"output":[{"type":"function_call","call_id":"c","name":"a","arguments":"{}"}]}`}, agent.ErrCutOff, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			loop, tape := replaying(c.model, c.replies...)
			loop.Tools = []agent.Tool{echo("a")}
			if _, err := loop.Run(t.Context(), goal("go")); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
			wantEqual(t, "requests and tool calls", []int{len(tape.requests), len(tape.calls)}, []int{c.requests, 0})
			wantIn(t, tape.requests[c.requests-1], c.last)
		})
	}
}

func TestAnotherProviderGoesOn(t *testing.T) {
	for _, from := range models {
		for _, to := range models {
			server := asksOnce(t, providertest.Call{Name: "a", Arguments: `{"n":1}`})
			loop, tape := calling(from, server.URL)
			loop.Tools = []agent.Tool{echo("a")}
			tape.inForce = func(requests int) (run.Model, *string) {
				if requests == 0 {
					return run.Model{}, nil
				}
				return to, new("edited")
			}
			_, err := loop.Run(t.Context(), goal("go"))
			must(t, err)
			last := server.Turns()[1]
			wantEqual(t, "request", []any{last.Model, last.System, last.Results[0].Text, strings.Contains(tape.requests[1], "pondering")},
				[]any{to.Name, "edited", `{"n":1}`, from == to})
			checkAcceptable(t, to.Format, tape.requests[1])
		}
	}
}

func TestBoundThinkingIsDroppedOnceThePromptChanges(t *testing.T) {
	for _, system := range []*string{nil, new("edited")} {
		loop, tape := calling(run.Model{Format: run.FormatMessages, Name: "claude-opus-5-5"}, asksOnce(t, providertest.Call{Name: "a"}).URL)
		tape.inForce = func(requests int) (run.Model, *string) { return run.Model{}, []*string{nil, system}[requests] }
		_, err := loop.Run(t.Context(), goal("go"))
		must(t, err)
		wantEqual(t, "thinking goes back", strings.Contains(tape.requests[1], "pondering"), system == nil)
	}
}

func TestCacheMarkers(t *testing.T) {
	for system, fixed := range map[string]string{"be brief": "system.0", "": "tools.1"} {
		loop, tape := calling(claude, asksOnce(t, providertest.Call{Name: "a"}, providertest.Call{Name: "b"}).URL)
		loop.System, loop.Tools = system, []agent.Tool{echo("a"), echo("b")}
		_, err := loop.Run(t.Context(), goal("go"))
		must(t, err)
		for i, moving := range []string{"messages.0.content.0", "messages.2.content.1"} {
			r := tape.requests[i]
			wantEqual(t, "markers", []any{gjson.Get(r, fixed+".cache_control.type").Str, gjson.Get(r, moving+".cache_control.type").Str,
				strings.Count(r, "cache_control")}, []any{"ephemeral", "ephemeral", 2})
		}
	}
}

func TestScriptedModel(t *testing.T) {
	play := func() []string {
		tape := &openTape{}
		loop := agent.Loop{
			Tape: tape, Model: run.Model{Format: run.FormatMessages, Name: run.ScriptedName}, Tools: []agent.Tool{echo("files.read")}, MaxTokens: 1,
			Connect: func(run.Model) agent.Connection {
				return agent.Scripted(func(r wire.Request) []wire.Block {
					if last := r.Messages[len(r.Messages)-1].Content; last[0].Type == wire.BlockToolResult {
						return []wire.Block{{Type: wire.BlockText, Text: "100% " + run.Result{Output: last[0].Content}.Text()}}
					}
					call := wire.Block{Type: wire.BlockToolUse, Name: r.Tools[0].Name}
					return []wire.Block{{Type: call.Type, Name: call.Name, Input: json.RawMessage(`{"n": 1}`)}, call}
				})
			},
		}
		answer, err := loop.Run(t.Context(), goal("go"))
		must(t, err)
		wantEqual(t, "outcome", []string{answer, tape.calls[0].Name}, []string{`100% {"n":1}`, "files.read"})
		checkAcceptable(t, run.FormatMessages, tape.requests[1])
		return tape.requests
	}
	wantEqual(t, "requests of a second run", play(), play())
}

func TestALoopThatCannotStart(t *testing.T) {
	for want, tools := range map[string][]agent.Tool{
		`two tools are named "a"`: {echo("a"), echo("a")},
		"nothing to run":          {{Name: "a"}},
		"not a JSON object":       {{Name: "a", Schema: json.RawMessage("[]"), Run: echo("a").Run}},
		"give it a goal":          nil,
	} {
		loop, _ := replaying(claude)
		loop.Tools = tools
		_, err := loop.Run(t.Context(), goal(" "))
		wantIn(t, err, want)
	}
}
