package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func replyOf(f run.Format, body string) wire.Response {
	return wire.ReadResponse(&run.Exchange{Format: f, Status: 200, Response: []byte(body)})
}

func streamOf(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

// callPieces returns a chat stream with one piece of a tool call in each chunk.
func callPieces(pieces ...string) string {
	var events []string
	for _, piece := range pieces {
		events = append(events, `{"choices":[{"delta":{"tool_calls":[`+piece+`]}}]}`)
	}
	return streamOf(events...)
}

// replySummary describes a reply's thinking, text, calls and ending in one line.
func replySummary(r wire.Response) string {
	var parts []string
	for _, b := range r.Content {
		if text := b.Text + b.Thinking + b.Signature; text != "" {
			parts = append(parts, b.Type+":"+text)
		}
	}
	for _, c := range r.Calls {
		call := c.Name + "#" + c.CallID + string(c.Arguments)
		if c.Server {
			call += "=>" + c.Result.Text()
		}
		parts = append(parts, call)
	}
	if r.Usage != (run.Usage{}) {
		parts = append(parts, fmt.Sprint(r.Usage))
	}
	return strings.TrimSpace(strings.Join(append(parts, r.StopReason+r.Error), " "))
}

func replyCases() []viewCase {
	return []viewCase{
		{"messages, broken off", run.FormatMessages, streamOf(
			`{"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1,"cache_read_input_tokens":3}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"SIG"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"x"}}`,
			`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`,
		), `thinking:hmSIG f#a"{\"x" {5 1 3 0} Overloaded`},
		{"messages, server tools", run.FormatMessages, `{"stop_reason":"end_turn","content":[
			{"type":"server_tool_use","id":"a","name":"web_search","input":{}},{"type":"mcp_tool_use","id":"b","name":"g","input":{}},
			{"type":"mcp_tool_result","tool_use_id":"b","content":[{"type":"text","text":"ok"}]},
			{"type":"web_search_tool_result","tool_use_id":"a","content":{"type":"web_search_tool_result_error","error_code":"unavailable"}}]}`,
			`web_search#a{}=>unavailable g#b{}=>ok end_turn`},
		{"chat, interleaved calls", run.FormatChat, callPieces(
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}`, `{"index":1,"id":"b","function":{"name":"g"}}`,
			`{"index":0,"function":{"arguments":":1}"}}`), `f#a{"x":1} g#b{}`},
		{"chat, one index for all", run.FormatChat, callPieces(
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`, `{"index":0,"id":"b","function":{"name":"f"}}`,
			`{"index":0,"function":{"arguments":"{\"x\":1}"}}`), `f#a{} f#b{"x":1}`},
		{"chat, no index or id", run.FormatChat, callPieces(
			`{"function":{"name":"f","arguments":"{\"x\":1}"}}`, `{"function":{"name":"f","arguments":{"x":2}}}`), `f#{"x":1} f#{"x":2}`},
		{"chat, name in every piece", run.FormatChat, callPieces(
			`{"id":"a","function":{"name":"f","arguments":"{\"x\":\"}\",\"y\":"}}`, `{"id":"a","function":{"name":"f","arguments":"{}}"}}`),
			`f#a{"x":"}","y":{}}`},
		{"chat, custom call", run.FormatChat, callPieces(
			`{"index":0,"id":"a","custom":{"name":"sh","input":"l"}}`, `{"index":0,"custom":{"input":"s"}}`), `sh#a"ls"`},
		{"chat, legacy call", run.FormatChat, `{"choices":[{"message":{"function_call":{"name":"f","arguments":"{}"}},"finish_reason":"stop"}],
			"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":15,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":1}}}`,
			`f#{} {5 5 4 1} tool_use`},
		{"chat, refusal", run.FormatChat, `{"choices":[{"message":{"refusal":"No."},"finish_reason":"stop"}]}`, `text:No. refusal`},
		{
			"chat, odd framing", run.FormatChat, "\ufeff: hi\r\rdata:{\"choices\":[{\"delta\":\r\ndata: {\"content\":\"a\"}},{\"index\":1,\"delta\":{\"content\":\"b\"}}]}\r\n\r\n" +
				`data: {"error":"boom"}` + "\n\n" + `data: {"choices":[{"delta":{"content":"cut`, `text:a boom`,
		},
		{"responses, calls", run.FormatResponses, `{"status":"completed","output":[
			{"type":"computer_call","call_id":"a","action":{"type":"click"}},{"type":"local_shell_call","call_id":"b","action":{"command":["ls"]}},
			{"type":"apply_patch_call","call_id":"c","operation":{"path":"p"}},
			{"type":"shell_call","call_id":"d","action":{}},{"type":"shell_call_output","call_id":"d","output":[{"stdout":"hi"}]},
			{"type":"mcp_call","id":"e","name":"g","arguments":"{}","error":"denied"},
			{"type":"code_interpreter_call","id":"f","code":"1","outputs":null,"status":"completed"},
			{"type":"image_generation_call","id":"g","result":"AA"}]}`,
			`computer#a{"type":"click"} local_shell#b{"command":["ls"]} apply_patch#c{"path":"p"} shell#d{}=>[{"stdout":"hi"}] g#e{}=>denied ` +
				`code_interpreter#f{"code":"1"}=>{"status":"completed"} ` +
				`image_generation#g{}=>[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}}] tool_use`},
		{"responses, no items in the last event", run.FormatResponses, streamOf(
			`{"type":"response.output_item.done","item":{"type":"custom_tool_call","call_id":"a","name":"exec","input":"x"}}`,
			`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"b","name":"f","arguments":"{}"}}`,
			`{"type":"response.completed","response":{"output":[],"usage":{"input_tokens":5,"input_tokens_details":{"cached_tokens":2},"output_tokens":1}}}`,
		), `exec#a"x" f#b{} {3 1 2 0} tool_use`},
		{"responses, broken off", run.FormatResponses, streamOf(
			`{"type":"response.output_item.added","output_index":0,"item":{"type":"message","role":"assistant","content":[]}}`,
			`{"type":"response.output_text.delta","output_index":0,"delta":"He"}`, `{"type":"response.output_text.delta","output_index":0,"delta":"l"}`,
			`{"type":"error","message":"boom"}`), `text:Hel boom`},
		{"responses, incomplete", run.FormatResponses, `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}`, `max_tokens`},
		{"plain", run.FormatPlain, `{"data":[],"usage":{"prompt_tokens":3,"total_tokens":3}}`, `{3 0 0 0}`},
	}
}

func TestReadResponse(t *testing.T) {
	for _, c := range replyCases() {
		if got := replySummary(replyOf(c.format, c.body)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestStreamedBlockKeepsItsFields(t *testing.T) {
	wantView(t, replyOf(run.FormatMessages, streamOf(
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"citations_delta","citation":{"url":"u"}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"f","input":{},"caller":1}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}`,
	)).Content, `[{"type":"text","text":"a","citations":[{"url":"u"}]},{"type":"tool_use","id":"a","name":"f","input":{"x":1},"caller":1}]`)
}

func TestErrorRepliesAreRead(t *testing.T) {
	for _, c := range [][2]string{
		{`{"type":"error","error":{"type":"rate_limit_error","message":"slow"}}`, "slow"},
		{`[{"error":{"code":429,"message":"slow"}}]`, "slow"},
		{`{"detail":"slow"}`, "slow"},
		{"<html>no</html>\n", "HTTP 429 Too Many Requests: <html>no</html>"},
		{"", "HTTP 429 Too Many Requests"},
	} {
		for _, f := range []run.Format{run.FormatMessages, run.FormatChat, run.FormatResponses, run.FormatPlain} {
			r := wire.ReadResponse(&run.Exchange{Format: f, Status: 429, Response: []byte(c[0]), Header: map[string][]string{"request-id": {"req"}}})
			if r.Error != c[1] || r.RequestID != "req" {
				t.Errorf("%s reply %s gave the error %q and request id %q", f, c[0], r.Error, r.RequestID)
			}
		}
	}
}
