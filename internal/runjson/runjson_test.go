package runjson_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
)

const request = `{"model":"m","max_completion_tokens":5,"messages":[{"role":"system","content":"s"},{"role":"user","content":"<hi>"}]}`

type oneBlob string

func (b oneBlob) Blob(_ context.Context, h run.Hash) ([]byte, error) {
	if h != run.Sum([]byte(b)) {
		return nil, fs.ErrNotExist
	}
	return []byte(b), nil
}

func modelCall() run.Event {
	return run.Event{Type: run.TypeLLMCall, ID: "a", Number: 1, Timestamp: 9, DurationMS: 3, Exchange: &run.Exchange{
		Format: run.FormatChat, Path: "/chat/completions", Status: 200, Request: run.Sum([]byte(request)),
		Header:   map[string][]string{"X-Request-Id": {"req"}},
		Response: []byte(`{"model":"m-1","choices":[{"message":{"content":"yo"},"finish_reason":"stop"}],"usage":{"prompt_tokens":2,"completion_tokens":1}}`),
	}}
}

func want(t *testing.T, got json.RawMessage, text string) {
	t.Helper()
	if string(got) != text {
		t.Errorf("got  %s\nwant %s", got, text)
	}
}

func TestMetadata(t *testing.T) {
	m := run.Metadata{
		ID: "f", CreatedAt: time.Unix(1e9, 5e6), Workflow: "command", Status: run.StatusOK, BaseRunID: "b",
		ForkPoint: &run.ForkPoint{EventID: "a", Number: 1},
		Edit:      &run.Edit{Files: []run.FileEdit{{Path: "a", Content: []byte("x\n")}, {Path: "b"}, {Path: "c", Content: []byte{0xff}}}},
		Command:   &run.Command{Args: []string{"agent"}, Dir: "/app", Home: "/home/me", Path: "/bin", Keys: []string{"KEY"}},
		Extra: map[string]json.RawMessage{
			"reward": []byte("1.0"), "status": []byte(`"done"`), "base_run_id": []byte("null"), "created_at": []byte(`"2020-01-01"`),
		},
	}
	want(t, runjson.Metadata(m), `{"id":"f","created_at":"2001-09-09T01:46:40.005Z","workflow":"command","status":"ok",`+
		`"base_run_id":"b","fork_point":{"event_id":"a","number":1},`+
		`"edit":{"files":[{"path":"a","content":"x\n"},{"path":"b","content":""},{"path":"c","content_base64":"/w=="}]},`+
		`"command":{"args":["agent"],"dir":"/app"},`+
		`"totals":{"events":0,"model_calls":0,"tool_calls":0,"input_tokens":0,"output_tokens":0,"duration_ms":0},`+
		`"original_created_at":"2020-01-01","reward":1.0,"original_status":"done"}`)
}

func TestEvent(t *testing.T) {
	const head = `{"type":"llm_call","id":"a","number":1,"timestamp":9,"duration_ms":3,"format":"chat","path":"/chat/completions","status":200,`
	const tail = `"response":{"content":[{"type":"text","text":"yo"}],"stop_reason":"end_turn","model_served":"m-1","request_id":"req",` +
		`"usage":{"input_tokens":2,"output_tokens":1}}}`
	want(t, runjson.Event(modelCall(), nil), head+tail)
	want(t, runjson.Event(modelCall(), []byte(request)), head+`"request":{"model":"m","system":"s",`+
		`"messages":[{"role":"user","content":[{"type":"text","text":"<hi>"}]}],"tools":[],"params":{"max_tokens":5}},`+
		`"request_hash":"`+run.SumJSON([]byte(request)).String()+`",`+tail)

	tool := run.Event{Type: run.TypeToolCall, ID: "b", Number: 2, Snapshot: run.Sum(nil), Tool: &run.ToolCall{
		Name: "f", CallID: "c", Caller: "a", Arguments: []byte(`{ }`), Result: run.Result{Output: []byte("\"\xff\""), Error: "no"}, Edited: true,
	}}
	want(t, runjson.Event(tool, nil), `{"type":"tool_call","id":"b","number":2,"timestamp":0,"snapshot":"`+run.Sum(nil).String()+
		`","tool":"f","call_id":"c","arguments":{},"arguments_hash":"`+run.Sum([]byte("{}")).String()+
		`","result":{"output":"`+"\ufffd"+`","error":"no"},"edited":true}`)
}

func TestWrite(t *testing.T) {
	m := run.Metadata{ID: "r"}
	for _, events := range [][]run.Event{nil, {modelCall(), modelCall()}} {
		for _, requests := range []bool{false, true} {
			var out strings.Builder
			if err := runjson.Write(t.Context(), &out, m, events, oneBlob(request), requests); err != nil {
				t.Fatal(err)
			}
			indented, err := json.MarshalIndent(json.RawMessage(out.String()), "", "  ")
			if err != nil {
				t.Fatal(err)
			}
			want(t, []byte(out.String()), strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(indented))+"\n")
			for e := range gjson.Get(out.String(), "events").Values() {
				if e.Get("request").Exists() != requests || e.Get("request_hash").Str != run.SumJSON([]byte(request)).String() {
					t.Errorf("with requests=%v an event is %s", requests, e.Raw)
				}
			}
		}
	}
	err := runjson.Write(t.Context(), io.Discard, m, []run.Event{modelCall()}, oneBlob("other"), true)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "event 1") {
		t.Errorf("a missing request gave %v", err)
	}
}

func TestParseTime(t *testing.T) {
	for _, raw := range []string{
		`"2001-09-09T01:46:40Z"`, `"2001-09-09T03:46:40.000+02:00"`, `"2001-09-09T03:46:40+0200"`, `"2001-09-09 01:46:40"`, `1000000000`, `1000000000000`,
	} {
		if got, ok := runjson.ParseTime([]byte(raw)); !ok || got.Unix() != 1e9 {
			t.Errorf("ParseTime(%s) = %v, %v", raw, got, ok)
		}
	}
	for _, raw := range []string{``, `null`, `"NaN"`, `"01/02/2026"`, `-1`, `1e30`} {
		if got, ok := runjson.ParseTime([]byte(raw)); ok {
			t.Errorf("ParseTime(%s) = %v, want a refusal", raw, got)
		}
	}
}
