package importer_test

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/retake/retake/internal/importer"
	"github.com/retake/retake/internal/run"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEncodingsGiveTheSameRun(t *testing.T) {
	for _, text := range []string{openAIList, earlierRun()} {
		want := export(t, readOne(t, text))
		for name, data := range map[string]string{
			"BOM":                  "\ufeff" + text,
			"CRLF":                 strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16LE":             inUTF16(binary.LittleEndian, "\ufeff"+text),
			"UTF-16BE":             inUTF16(binary.BigEndian, "\ufeff"+text),
			"UTF-16LE with no BOM": inUTF16(binary.LittleEndian, text),
			"UTF-16BE with no BOM": inUTF16(binary.BigEndian, text),
		} {
			check(t, name, export(t, readOne(t, data)), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const good = `[{"role":"assistant","content":"a"}]`
	withEvents := func(events string) string { return `{"metadata":{"id":"r"},"events":[` + events + `]}` }
	const now = `{"type":"runtime","id":"a","timestamp":1,"kind":"now"}`
	for _, c := range [][2]string{
		{" \n", "the file is empty"},
		{"[]", "the file holds no runs"},
		{"a,b\n1,2", "it takes a Retake archive, a JSON run"},
		{`{"name":"package"}`, "not a format that Retake imports"},
		{"[\n{\"traj\":[{},\n{\"role\":", "line 3, column 9: run 1: message 2: the file is cut short"},
		{withEvents(now + ",\n{oops}"), "line 2, column 2: event 2: not valid JSON"},
		{good + "\n" + good + " x", "line 2, column 38: not valid JSON"},
		{`[{"role":"user","role":"tool"}]`, `the field "role" stands twice`},
		{"[{\"role\":\"user\",\n\"content\":\"caf\xe9\"}]", "line 2, column 15: byte 0xe9 is not UTF-8"},
		{inUTF16(binary.LittleEndian, good)[:21], "the file is cut short"},
		{strings.Repeat("[", 1_000_000), "nested more than 200 deep"},
		{"[" + strings.Repeat(`{"role":"assistant"},`, importer.MaxMessages) + good[1:], "10001 messages are more than the 10000"},
		{good + "\n\n" + `{"messages":[{"role":"robot"}]}`, `line 3: run 2: message 1: the role "robot" is not`},
		{`[{"traj":[],"reward":1},{"traj":{},"reward":1}]`, `run 2: "traj" is an object; it must be an array`},
		{`[{"traj":[],"reward":1},5]`, "run 2: not a format"},
		{`[{"traj":[]}]`, `"reward" is missing`},
		{`[{"role":"user","content":"a"}]`, "no model call"},
		{`[{"role":"user","content":5}]`, `message 1: "content" is a number`},
		{`[{"role":"assistant","tool_calls":[{"id":"a"}]}]`, `message 1: tool call 1 has no "function"`},
		{`[{"role":"tool"},{"role":"user","content":[{"type":"tool_result"}]}]`, "a list must keep to one format"},
		{withEvents(now + "," + now), `event 2: its id "a" is also that of event 1`},
		{withEvents(`{"number":2,` + now[1:]), "events before it are missing"},
		{withEvents(`{"type":"nap","id":"a","timestamp":1}`), `event 1: the type "nap" is not`},
		{withEvents(`{"type":"decision","id":"a"}`), `event 1: "timestamp" is missing`},
		{withEvents(`{"type":"tool_call","id":"a","timestamp":1,"tool":"t"}`), `event 1: "result" is missing`},
		{withEvents(`{"type":"llm_call","id":"a","timestamp":1,"request_hash":"h"}`), "use retake export --format json"},
		{withEvents("") + withEvents(""), `run 2: another run in the file also has the id "r"`},
		{`{"metadata":{"created_at":"01/02/2026"},"events":[]}`, `metadata: "created_at" is "01/02/2026"`},
	} {
		runs, err := importer.Read("f.json", []byte(c[0]))
		if runs != nil || err == nil || !strings.HasPrefix(err.Error(), "import f.json: ") || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("Read(%.80q) gave %d runs and %v, want %q", c[0], len(runs), err, c[1])
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, text := range []string{openAIList, anthropicList, earlierRun()} {
		for n := 1; n < len(text); n++ {
			if _, err := importer.Read("f.json", []byte(text[:n])); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("a file that ends in %q gave %v", text[max(n-20, 0):n], err)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{openAIList, anthropicList, earlierRun(), `[{"task_id":1,"reward":0,"traj":` + openAIList + `}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		runs, _ := importer.Read("f.json", data)
		for _, r := range runs {
			if err := run.CheckID(r.Metadata.ID); err != nil {
				t.Error(err)
			}
			for i, e := range r.Events {
				if e.Number != i+1 || e.Exchange != nil && !json.Valid(r.Request(i)) {
					t.Errorf("event %d has the number %d and the request %s", i+1, e.Number, r.Request(i))
				}
			}
			check(t, "events after a round trip", len(readOne(t, export(t, r)).Events), len(r.Events))
		}
	})
}
