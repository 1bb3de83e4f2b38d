package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func viewJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(run.Canonical(data))
}

func wantView(t *testing.T, v any, want string) {
	t.Helper()
	if got, want := viewJSON(t, v), string(run.Canonical([]byte(want))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

type viewCase struct {
	name       string
	format     run.Format
	body, want string
}

func requestCases() []viewCase {
	return []viewCase{
		{
			"messages", run.FormatMessages,
			`{"model":"m","system":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"max_tokens":9,
			"tools":[{"name":"f","input_schema":{}},{"type":"web_search_20250305","name":"web_search"}],
			"messages":[{"role":"user","content":"hi"},{"role":"system","content":"note"},
			{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"},{"type":"text","text":"t","new":1}]}]}`,
			`{"model":"m","system":"a\n\nb","params":{"max_tokens":9},
			"tools":[{"name":"f","input_schema":{}},{"type":"web_search_20250305","name":"web_search"}],
			"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]},{"role":"system","content":[{"type":"text","text":"note"}]},
			{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"},{"type":"text","text":"t","new":1}]}]}`,
		},
		{
			"chat", run.FormatChat,
			`{"model":"m","stop":"x","max_completion_tokens":9,"tools":[{"type":"function","function":{"name":"f","parameters":{}}}],"messages":[
			{"role":"developer","content":"s"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,AA"}}]},
			{"role":"assistant","reasoning":"hm","reasoning_details":[{"text":"hm","signature":"sig"}],
			 "tool_calls":[{"id":"a","function":{"name":"f","arguments":""}},{"id":"a","function":{"name":"f","arguments":"{oops"}}]},
			{"role":"tool","tool_call_id":"a","content":"1"},{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"2"}]}]}`,
			`{"model":"m","system":"s","params":{"max_tokens":9,"stop_sequences":["x"]},"tools":[{"name":"f","input_schema":{}}],"messages":[
			{"role":"user","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}}]},
			{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"sig"},
			 {"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"a","name":"f","input":"{oops"}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"1"},{"type":"tool_result","tool_use_id":"a","content":"2"}]}]}`,
		},
		{
			"Codex", run.FormatResponses,
			`{"model":"m","reasoning":{"effort":"low"},"input":[
			{"type":"additional_tools","role":"developer","tools":[{"type":"namespace","name":"functions","tools":[{"type":"custom","name":"exec"}]}]},
			{"type":"message","role":"developer","content":[{"type":"input_text","text":"s"}]},{"role":"user","content":"go"},
			{"type":"reasoning","summary":[],"encrypted_content":"sig"},{"type":"custom_tool_call","call_id":"c","name":"exec","input":"ls()"},
			{"type":"custom_tool_call_output","call_id":"c","output":[{"type":"input_text","text":"a"},{"type":"input_text","text":"b"}]}]}`,
			`{"model":"m","system":"s","params":{"thinking":{"effort":"low"}},"tools":[{"name":"exec"}],"messages":[
			{"role":"user","content":[{"type":"text","text":"go"}]},
			{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"sig"},{"type":"tool_use","id":"c","name":"exec","input":"ls()"}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"a\nb"}]}]}`,
		},
		{
			"string input", run.FormatResponses, `{"instructions":"s","input":"hi","previous_response_id":"r"}`,
			`{"model":"","system":"s","params":{"previous_response_id":"r"},"tools":[],"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}]}`,
		},
		{"neutral", run.FormatNeutral, `{"params":{"seed":1}}`, `{"model":"","system":"","params":{"seed":1},"tools":[],"messages":[]}`},
		{"plain", run.FormatPlain, `{"model":"e","input":"x"}`, `{"model":"e","system":"","params":{},"tools":[],"messages":[]}`},
		{"not JSON", run.FormatChat, `oops`, `{"model":"","system":"","params":{},"tools":[],"messages":[]}`},
	}
}

func TestReadRequest(t *testing.T) {
	for _, c := range requestCases() {
		t.Run(c.name, func(t *testing.T) { wantView(t, wire.ReadRequest(c.format, []byte(c.body)), c.want) })
	}
}

func TestReadResult(t *testing.T) {
	const image = `{"type":"image","source":{"type":"url","url":"u"}}`
	for _, c := range []struct {
		content         string
		isError         bool
		output, message string
	}{
		{`"caf\u00e9\/"`, false, `"caf\u00e9\/"`, ""},
		{`[{"type":"text","text":"caf\u00e9","cache_control":{}}]`, false, `"caf\u00e9"`, ""},
		{`[{"type":"input_text","text":"a"},{"type":"input_text","text":"b"}]`, false, `"a\nb"`, ""},
		{`[{"type":"input_text","text":""},{"type":"input_image","image_url":"u"}]`, false, `[{"type":"text","text":""},` + image + `]`, ""},
		{`{"type":"computer_screenshot","image_url":"u"}`, false, `[` + image + `]`, ""},
		{`[{"stdout":"a"}]`, false, `[{"stdout":"a"}]`, ""},
		{``, false, `""`, ""},
		{`[]`, false, `""`, ""},
		{`"no"`, true, `null`, "no"},
		{`""`, true, `null`, "the tool failed"},
		{`[{"type":"text","text":"no"},` + image + `]`, true, `[{"type":"text","text":"no"},` + image + `]`, "no"},
	} {
		if got := wire.ReadResult([]byte(c.content), c.isError); string(got.Output) != c.output || got.Error != c.message {
			t.Errorf("ReadResult(%s, %v) = %s, %q; want %s, %q", c.content, c.isError, got.Output, got.Error, c.output, c.message)
		}
	}
}

func TestPrompt(t *testing.T) {
	for _, c := range []struct {
		texts []string
		want  string
	}{
		{nil, ""},
		{[]string{"<system-reminder>a</system-reminder>\nFix it. <system-reminder>b</system-reminder>"}, "Fix it."},
		{[]string{"# AGENTS.md instructions for /a\n<INSTRUCTIONS>x</INSTRUCTIONS>", "<environment_context>x</environment_context>"}, ""},
		{[]string{"<plugins>x</plugins>", "Fix it."}, "Fix it."},
		{[]string{"<task>Fix it.</task>"}, "<task>Fix it.</task>"},
		{[]string{strings.Repeat("é", 300)}, strings.Repeat("é", 300)},
		{[]string{strings.Repeat("é", 301)}, strings.Repeat("é", 299) + "…"},
	} {
		turn := wire.Message{Role: wire.RoleUser, Content: []wire.Block{{Type: wire.BlockToolResult, Content: []byte(`"r"`)}}}
		for _, text := range c.texts {
			turn.Content = append(turn.Content, wire.Block{Type: wire.BlockText, Text: text})
		}
		other := []wire.Block{{Type: wire.BlockText, Text: "other"}}
		messages := []wire.Message{{Role: wire.RoleUser, Content: other}, {Role: wire.RoleAssistant}, turn, {Role: wire.RoleSystem, Content: other}}
		if got := wire.Prompt(messages); got != c.want {
			t.Errorf("Prompt of %q = %q, want %q", c.texts, got, c.want)
		}
	}
}

func TestBlocksSurviveJSON(t *testing.T) {
	const text = `[{"type":"text","text":""},{"type":"text","text":"a","citations":[1]},{"type":"new","id":5},{"type":"tool_use","id":"a","name":"f","input":{}}]`
	var blocks []wire.Block
	if err := json.Unmarshal([]byte(text), &blocks); err != nil {
		t.Fatal(err)
	}
	wantView(t, blocks, text)
	if blocks[1].Text != "a" || blocks[3].Name != "f" {
		t.Errorf("fields were not read: %+v", blocks)
	}
}

func TestViewOfDeepNesting(t *testing.T) {
	deep := strings.Repeat("[", 1<<20)
	r := replyOf(run.FormatChat, `{"choices":[{"message":{"function_call":{"name":"f","arguments":"{\"a\":`+deep+`"}}}]}`)
	if len(r.Calls) != 1 || r.Calls[0].Arguments[0] != '"' {
		t.Error("arguments that are nested without end did not become a string")
	}
}

func FuzzView(f *testing.F) {
	for _, c := range append(requestCases(), replyCases()...) {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		viewJSON(t, wire.ReadResult(data, len(data)%2 == 0))
		for _, format := range []run.Format{run.FormatMessages, run.FormatChat, run.FormatResponses, run.FormatPlain, run.FormatNeutral} {
			request, reply := wire.ReadRequest(format, data), replyOf(format, string(data))
			viewJSON(t, []any{request, wire.Prompt(request.Messages), wire.ReadMessage(format, data), reply, reply.Calls})
		}
	})
}
