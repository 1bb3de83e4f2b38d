package importer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/importer"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/wire"
)

// The sample conversations are fictional.
const (
	openAIList = `[
 {"role":"system","content":"Be brief."},
 {"role":"user","content":"Stock of café beans? 🫘"},
 {"role":"assistant","content":null,"tool_calls":[
  {"id":"c","type":"function","function":{"name":"stock","arguments":"{\"sku\":1}"}},
  {"id":"d","type":"function","function":{"name":"price","arguments":"{}"}}]},
 {"role":"tool","tool_call_id":"d","content":"9.50"},
 {"role":"tool","tool_call_id":"c","content":"4"},
 {"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"stock","arguments":"{\"sku\":2}"}}]},
 {"role":"user","content":"Never mind."},
 {"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"stock","arguments":"{\"sku\":3}"}}]},
 {"role":"tool","tool_call_id":"c","content":"0"},
 {"role":"user","content":"Thanks."}
]`
	anthropicList = `{"model":"m","system":"Be brief.","ticket":7,"tools":[{"name":"stock","input_schema":{}}],"messages":[
 {"role":"user","content":"Stock?"},
 {"role":"assistant","content":[{"type":"tool_use","id":"t","name":"stock","input":{"sku":1}}]},
 {"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"no such sku","is_error":true}]},
 {"role":"assistant","content":"None."}
]}`
)

func readOne(t *testing.T, data string) importer.Run {
	t.Helper()
	runs, err := importer.Read("logs/my chat.json", []byte(data))
	if err != nil || len(runs) != 1 {
		t.Fatalf("Read gave %d runs and %v, want one run", len(runs), err)
	}
	return runs[0]
}

// timeline describes each event in a line, with the number of messages in its request.
func timeline(r importer.Run) []string {
	var lines []string
	for i, e := range r.Events {
		line := string(e.Type)
		if x := e.Exchange; x != nil {
			line = fmt.Sprintf("%s %q %s", x.Format, x.Prompt, wire.ReadResponse(x).StopReason)
		} else if c := e.Tool; c != nil {
			caller, _ := run.Find(r.Events, c.Caller)
			line = fmt.Sprintf("%s#%s%s by %d: %s", c.Name, c.CallID, c.Arguments, caller.Number, c.Result.Text())
			if c.Unanswered {
				line += "unanswered"
			}
		}
		if body := r.Request(i); body != nil {
			line += fmt.Sprintf(" [%d]", gjson.GetBytes(body, "messages.#").Int())
		}
		lines = append(lines, line)
	}
	return lines
}

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestOpenAIMessages(t *testing.T) {
	r := readOne(t, openAIList)
	check(t, "timeline", timeline(r), []string{
		`chat "Stock of café beans? 🫘" tool_use [2]`,
		`stock#c{"sku":1} by 1: 4 [5]`,
		`price#d{} by 1: 9.50 [5]`,
		`chat "" tool_use [5]`,
		`stock#c{"sku":2} by 4: unanswered`,
		`chat "Never mind." tool_use [7]`,
		`stock#c{"sku":3} by 6: 0`,
	})
	check(t, "last turn", string(r.Metadata.Extra["trailing_messages"]), `[{"role":"user","content":"Thanks."}]`)
	if m := r.Metadata; !strings.HasPrefix(m.ID, "my-chat-") || !m.Imported || !m.CreatedAt.IsZero() {
		t.Errorf("metadata is %+v", m)
	}
}

func TestAnthropicMessages(t *testing.T) {
	r := readOne(t, anthropicList)
	check(t, "timeline", timeline(r), []string{
		`messages "Stock?" tool_use [1]`, `stock#t{"sku":1} by 1: no such sku [3]`, `messages "" end_turn [3]`,
	})
	request := wire.ReadRequest(run.FormatMessages, r.Request(2))
	check(t, "request", []any{request.Model, request.System, len(request.Tools)}, []any{"m", "Be brief.", 1})
	check(t, "error", r.Events[1].Tool.Result.Error, "no such sku")
	check(t, "unknown fields", r.Metadata.Extra, map[string]json.RawMessage{"ticket": []byte("7")})
}

func TestResultsWithoutIDs(t *testing.T) {
	r := readOne(t, `[{"role":"tool","tool_call_id":"trimmed","content":"?"},
	 {"role":"assistant","tool_calls":[{"function":{"name":"a","arguments":{"x":1}}},{"function":{"name":"b"}}]},
	 {"role":"tool","tool_name":"b","content":"B"},{"role":"tool","content":{"ok":true}}]`)
	check(t, "timeline", timeline(r), []string{`chat "" tool_use [1]`, `a#{"x":1} by 1: {"ok":true}`, `b#{} by 1: B`})
	check(t, "notes", r.Notes, []string{"found no tool call for 1 result, kept in the messages only"})
}

func TestSeveralRunsInAFile(t *testing.T) {
	a, b := gjson.Get(openAIList, "@ugly").Raw, gjson.Get(anthropicList, "@ugly").Raw
	for _, data := range []string{a + "\n" + b + "\n\n" + a + "\n", "[" + a + "," + b + "," + a + "]"} {
		runs, err := importer.Read("x.jsonl", []byte(data))
		if err != nil || len(runs) != 3 {
			t.Fatalf("Read gave %d runs and %v", len(runs), err)
		}
		check(t, "the repeated run's id", runs[2].Metadata.ID, runs[0].Metadata.ID+"-2")
		if runs[0].Events[0].ID == runs[2].Events[0].ID {
			t.Error("two runs share an event id")
		}
	}
	var lines strings.Builder
	for m := range gjson.Parse(a).Values() {
		lines.WriteString(m.Raw + "\n")
	}
	check(t, "one message a line", export(t, readOne(t, lines.String())), export(t, readOne(t, a)))
}

func TestTauBench(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testenv.Corpus(t), "runs", "tau-bench-airline.json"))
	if err != nil {
		t.Fatal(err)
	}
	runs, err := importer.Read("tau-bench-airline.json", data)
	if err != nil || len(runs) != 100 {
		t.Fatalf("Read gave %d runs and %v", len(runs), err)
	}
	results, ids := 0, map[string]bool{}
	for i, source := range gjson.ParseBytes(data).Array() {
		r, messages := runs[i], source.Get("traj").Array()
		// Each result in these files directly follows its call.
		var want, got []string
		for k, m := range messages {
			if m.Get("role").Str == "tool" {
				arguments := messages[k-1].Get("tool_calls.0.function.arguments").Str
				want = append(want, m.Get("name").Str+arguments+m.Get("content").Str)
			}
		}
		for _, e := range r.Events {
			if e.Tool != nil {
				got = append(got, e.Tool.Name+string(e.Tool.Arguments)+e.Tool.Result.Text())
			}
			if ids[e.ID] || e.DurationMS != 0 {
				t.Errorf("event %s repeats an id or has a duration", e.ID)
			}
			ids[e.ID] = true
		}
		check(t, "tool calls", got, want)
		results += len(got)

		m := r.Metadata
		prefix := fmt.Sprintf("tau-bench-airline-task%d-trial%d-", source.Get("task_id").Int(), source.Get("trial").Int())
		if !strings.HasPrefix(m.ID, prefix) || run.CheckID(m.ID) != nil {
			t.Errorf("id is %q, want a valid one that starts with %q", m.ID, prefix)
		}
		check(t, "passed", m.Status == run.StatusOK, source.Get("reward").Num == 1)
		for _, name := range []string{"reward", "task_id", "trial", "info"} {
			check(t, name, string(m.Extra[name]), source.Get(name+"|@ugly").Raw)
		}
		if last := messages[len(messages)-1]; last.Get("role").Str == "user" {
			check(t, "last turn", gjson.GetBytes(m.Extra["trailing_messages"], "0.content").Str, last.Get("content").Str)
		}
		if i%10 == 0 {
			exported := export(t, r)
			check(t, "export after a round trip", export(t, readOne(t, exported)), exported)
		}
	}
	check(t, "tool results", results, 577)
}
