package agent_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// firstRequest returns what m is sent of a conversation recorded in format f.
func firstRequest(t *testing.T, m run.Model, f run.Format, recorded wire.Request) string {
	t.Helper()
	loop, tape := replaying(m, finalReply(m.Format))
	loop.System, loop.Params, loop.ParamsFormat = recorded.System, recorded.Params, f
	_, err := loop.Run(t.Context(), recorded.Messages)
	must(t, err)
	checkAcceptable(t, m.Format, tape.requests[0])
	return tape.requests[0]
}

func TestAnyHistoryIsMadeAcceptable(t *testing.T) {
	const image = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}`
	blocks := rapid.SampledFrom([]string{
		`{"type":"text","text":"words","cache_control":{"type":"ephemeral"}}`, `{"type":"text","text":" "}`, `{}`, image,
		`{"type":"image","source":{"type":"file","file_id":"f"}}`, `{"type":"document","source":{"type":"text","data":"words"}}`,
		`{"type":"thinking","thinking":"hm","signature":"s"}`, `{"type":"thinking","thinking":"hm"}`, `{"type":"redacted_thinking","data":"d"}`,
		`{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`, `{"type":"web_search_tool_result","tool_use_id":"s","content":[]}`,
		`{"type":"tool_use","id":"a","name":"t","input":{}}`, `{"type":"tool_use","id":"functions.t:0","name":"x.y","input":"{"}`,
		`{"type":"tool_use","input":[1]}`, `{"type":"tool_use","id":"a_1","name":"t","input":null}`,
		`{"type":"tool_result","tool_use_id":"a","content":"r"}`, `{"type":"tool_result","tool_use_id":"a","is_error":true}`,
		`{"type":"tool_result","tool_use_id":"functions.t:0","content":[` + image + `]}`, `{"type":"tool_result","content":{"k":1}}`,
	})
	message := rapid.Custom(func(t *rapid.T) string {
		return `{"role":"` + rapid.SampledFrom([]string{"user", "assistant", "system"}).Draw(t, "role") +
			`","content":[` + strings.Join(rapid.SliceOfN(blocks, 0, 5).Draw(t, "blocks"), ",") + `]}`
	})
	for seed := range 500 {
		messages := append(rapid.SliceOfN(message, 0, 6).Example(seed), `{"role":"assistant","content":"so"}`)
		recorded := wire.ReadRequest(run.FormatMessages, []byte(`{"messages":[`+strings.Join(messages, ",")+`]}`))
		for _, m := range models {
			wantEqual(t, "a second conversion", firstRequest(t, m, run.FormatMessages, recorded), firstRequest(t, m, run.FormatMessages, recorded))
		}
	}
}

const thoughtful = `{"max_tokens":9000,"thinking":{"type":"enabled","budget_tokens":2000},"messages":[
	{"role":"user","content":"go"},
	{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"SIGNED"},{"type":"redacted_thinking","data":"SEALED"},
		{"type":"web_search_tool_result","content":[{"title":"FOUND","encrypted_content":"OPAQUE"}]},
		{"type":"tool_use","id":"a","name":"t","input":{}},{"type":"tool_use","id":"a","name":"t","input":{}}]},
	{"role":"system","content":"MIND"},
	{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"first"},{"type":"tool_result","tool_use_id":"a",
		"content":[{"type":"text","text":"second"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"PIXELS"}}]}]}]}`

func TestHistoryKeepsItsMeaning(t *testing.T) {
	recorded := wire.ReadRequest(run.FormatMessages, []byte(thoughtful))
	for _, m := range models {
		for _, f := range []run.Format{run.FormatMessages, run.FormatResponses} {
			request := firstRequest(t, m, f, recorded)
			wantIn(t, request, "FOUND", "MIND", "PIXELS")
			wantNotIn(t, request, "OPAQUE")
			results := wire.ReadRequest(m.Format, []byte(request)).Messages[2].Content
			wantIn(t, string(results[0].Content), "first")
			wantIn(t, string(results[1].Content), "second")
			signer := m == claude && f == run.FormatMessages
			wantEqual(t, "thinking goes back", []bool{strings.Contains(request, "SIGNED"), strings.Contains(request, "SEALED")}, []bool{signer, signer})
		}
	}
}

func TestBudgetedThinkingStaysOffWithinATurnThatHadNone(t *testing.T) {
	haiku := run.Model{Format: run.FormatMessages, Name: "claude-haiku-4-5"}
	for body, want := range map[string]int64{thoughtful: 2000, strings.Replace(thoughtful, `"thinking","thinking"`, `"text","text"`, 1): 0} {
		request := firstRequest(t, haiku, run.FormatMessages, wire.ReadRequest(run.FormatMessages, []byte(body)))
		wantEqual(t, "budget", gjson.Get(request, "thinking.budget_tokens").Int(), want)
	}
}

func TestParams(t *testing.T) {
	const (
		unsafe   = `"stream":false,"previous_response_id":"r","metadata":{},"tool_choice":"required","n":2,`
		ofClaude = `"max_tokens":100000,"temperature":1,"stop_sequences":["END","\n"],"thinking":{"type":"adaptive"}`
		ofChat   = `"max_tokens":500,"temperature":0.2,"seed":7,"stop":"END","reasoning_effort":"minimal"`
		stateful = `"include":["reasoning.encrypted_content"],"store":false`
		usage    = `"stream_options":{"include_usage":true}`
	)
	for _, c := range []struct {
		format   run.Format
		name     string
		from     run.Format
		recorded string
		want     string
	}{
		{run.FormatMessages, "claude-sonnet-4-6", "", "", `"max_tokens":32000,"thinking":{"type":"adaptive"}`},
		{run.FormatMessages, "claude-sonnet-4-20250514", "", "", `"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":4096}`},
		{run.FormatMessages, "claude-3-5-haiku-latest", "", "", `"max_tokens":8192`},
		{run.FormatMessages, "claude-opus-5", run.FormatMessages, ofClaude, `"max_tokens":64000,"stop_sequences":["END"],"thinking":{"type":"adaptive"}`},
		{run.FormatMessages, "claude-sonnet-4-6", run.FormatChat, ofChat, `"max_tokens":500,"stop_sequences":["END"]`},
		{run.FormatResponses, "gpt-5.2", run.FormatMessages, ofClaude, stateful},
		{run.FormatResponses, "gpt-5.2", run.FormatChat, ofChat, `"max_output_tokens":500,"reasoning":{"effort":"low"},` + stateful},
		{run.FormatResponses, "gpt-4o", run.FormatChat, ofChat, `"max_output_tokens":500,"temperature":0.2,"store":false`},
		{run.FormatChat, "gpt-5", run.FormatChat, ofChat, `"max_completion_tokens":500,"seed":7,"reasoning_effort":"minimal",` + usage},
		{run.FormatChat, "qwen3", run.FormatChat, ofChat, `"max_tokens":500,"temperature":0.2,"seed":7,"stop":["END"],` + usage},
		{run.FormatChat, "qwen3", run.FormatMessages, ofClaude, `"temperature":1,"stop":["END","\n"],` + usage},
	} {
		recorded := wire.ReadRequest(c.from, []byte("{"+unsafe+c.recorded+"}"))
		recorded.Messages = goal("go")
		var got, want map[string]any
		must(t, json.Unmarshal([]byte(firstRequest(t, run.Model{Format: c.format, Name: c.name}, c.from, recorded)), &got))
		must(t, json.Unmarshal([]byte(`{"stream":true,"model":"`+c.name+`",`+c.want+"}"), &want))
		delete(got, "messages")
		delete(got, "input")
		wantEqual(t, c.name+" after "+string(c.from), got, want)
	}
}

func TestResultBlock(t *testing.T) {
	const image = `[{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}]`
	for output, want := range map[string]string{
		`"a"`: `"a"`, `{ "a": "\u003c" }`: `"{\"a\":\"<\"}"`, `[{"type":"image"}]`: `"[{\"type\":\"image\"}]"`, image: image, ``: `""`,
	} {
		wantEqual(t, output, string(agent.ResultBlock(run.ToolCall{Result: run.Result{Output: json.RawMessage(output)}}).Content), want)
	}
}
