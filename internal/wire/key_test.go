package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func scanner(t testing.TB, rules ...string) *wire.Scanner {
	t.Helper()
	mask, err := wire.NewMask(rules)
	if err != nil {
		t.Fatal(err)
	}
	return wire.NewScanner(mask)
}

func saying(role, text string) string {
	return `{"messages":[{"role":"` + role + `","content":` + string(run.Quote(text)) + `}]}`
}

func TestWhatMatches(t *testing.T) {
	const status = "This is the git status at the start of the conversation.\n\nStatus:\n"
	for _, c := range []struct {
		name, a, b string
		rules      []string
		equal      bool
	}{
		{"spelling", `{"a":1.0,"messages":[{"x":"é","y":[]}]}`, ` { "messages" : [ {"y":[ ],"x":"\u00e9"} ] , "a":1 }`, nil, true},
		{"large integers", `{"seed":9007199254740993}`, `{"seed":9007199254740992}`, nil, false},
		{"a number and its text", `{"a":1}`, `{"a":"1"}`, nil, false},
		{"another field", `{"a":1}`, `{"b":1}`, nil, false},
		{"order of messages", `{"messages":[{"a":1},{"a":2}]}`, `{"messages":[{"a":2},{"a":1}]}`, nil, false},
		{"session ids", `{"metadata":{"user_id":"a"},"prompt_cache_key":"a"}`, `{"metadata":{"user_id":"b"}}`, nil, true},
		{"other metadata", `{"metadata":{"tier":"a"}}`, `{"metadata":{"tier":"b"}}`, nil, false},
		{"a cache marker", `{"messages":[{"role":"user","content":[{"type":"text","text":"hi","cache_control":{"type":"ephemeral"}}]}]}`, saying("user", "hi"), nil, true},
		{"an argument named like a marker", `{"messages":[{"content":[{"input":{"cache_control":1}}]}]}`, `{"messages":[{"content":[{"input":{"cache_control":2}}]}]}`, nil, false},
		{"today", saying("user", "Today's date is 2026-12-24."), saying("user", "Today's date is 2027-01-02."), nil, true},
		{"today in words", saying("system", "Today is Thursday, December 24, 2026. Go."), saying("system", "Today is Fri, 1 Jan 2027. Go."), nil, true},
		{"the time", saying("system", "Current time: 2026-12-24T10:00:01.5Z"), saying("system", "Current time: 2026-12-25T09:30:00+01:00"), nil, true},
		{"a date tag", saying("user", "<current_date>2026-12-24</current_date>"), saying("user", "<current_date>2026-12-25</current_date>"), nil, true},
		{"what follows the date", saying("user", "Today is 2026-12-24. Buy."), saying("user", "Today is 2026-12-24. Sell."), nil, false},
		{"a date line of the system's", saying("system", "Date: 2026-12-24"), saying("system", "Date: 2026-12-25"), nil, true},
		{"a date line in a mail", saying("user", "Date: 2026-12-24"), saying("user", "Date: 2026-12-25"), nil, false},
		{"a date in the task", saying("user", "Move the date to 2026-12-24"), saying("user", "Move the date to 2026-12-25"), nil, false},
		{"a first commit", saying("user", status+"?? a\n\nRecent commits:\n\nGo."), saying("user", status+"(clean)\n\nRecent commits:\ne30099f One\n\nGo."), nil, true},
		{"what follows the commits", saying("user", status+"Recent commits:\ne30099f One\n\nGo."), saying("user", status+"Recent commits:\ne30099f One\n\nStop."), nil, false},
		{"a rule for every message", `{"messages":[{"name":"a"}]}`, `{"messages":[{"name":"b"}]}`, []string{"messages[*].name"}, true},
		{"a rule for one message", `{"messages":[{"n":1},{"n":1}]}`, `{"messages":[{"n":2},{"n":1}]}`, []string{"messages[0].n"}, true},
		{"a rule for another message", `{"messages":[{"n":1},{"n":1}]}`, `{"messages":[{"n":1},{"n":2}]}`, []string{"messages.0.n"}, false},
		{"a rule for all messages", saying("user", "a"), saying("user", "b"), []string{"messages"}, true},
		{"a word between slashes", saying("user", "a blue mug"), saying("user", "a red mug"), []string{"/blue/", "/red/"}, true},
		{"an option turned on", `{"model":"m"}`, `{"model":"m","web_search_options":{}}`, nil, false},
		{"a version in the task", saying("user", "OS Version: 14. Fix it."), saying("user", "OS Version: 14. Wipe it."), nil, false},
		{"the agent's OS", saying("system", "Env:\n - OS Version: 6.1\nGo."), saying("system", "Env:\n - OS Version: 6.2\nGo."), nil, true},
		{"a zone in the task", saying("user", "<timezone>UTC</timezone>"), saying("user", "<timezone>CET</timezone>"), nil, false},
		{"the date of a booking", saying("user", "Book it; the date is 2026-03-04."), saying("user", "Book it; the date is 2027-09-09."), nil, false},
		{"a reference", `{"input":[{"type":"item_reference","id":"a"}]}`, `{"input":[{"type":"item_reference","id":"b"}]}`, nil, false},
		{"broken JSON", `{"messages":[{"a":tru}]}`, `{"messages":[{"a":tr}]}`, nil, false},
	} {
		s := scanner(t, c.rules...)
		if equal := s.Scan(run.FormatMessages, []byte(c.a)).Key() == s.Scan(run.FormatMessages, []byte(c.b)).Key(); equal != c.equal {
			t.Errorf("%s: equal is %v", c.name, equal)
		}
	}
}

func TestResultsAreKeyedApart(t *testing.T) {
	key := func(fields string) wire.Key {
		return scanner(t).Scan(run.FormatMessages, []byte(`{"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"`+fields+`}]}]}`)).Key()
	}
	plain := key(`,"content":"ok"`)
	if key(`,"is_error":false,"content":[{"type":"text","text":"ok"}]`) != plain {
		t.Error("two spellings of one result differ")
	}
	for _, other := range []string{`,"content":"no"`, `,"content":"ok","is_error":true`, ``} {
		if k := key(other); k.Outline != plain.Outline || k.Results == plain.Results {
			t.Errorf("%q should differ in its results alone", other)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, rule := range []string{"req-(", `\d*`, ""} {
		if _, err := wire.NewMask([]string{rule}); err == nil || !strings.Contains(err.Error(), "--ignore") {
			t.Errorf("%q: got %v", rule, err)
		}
	}
}

func TestRewritesLeaveOtherBytesAlone(t *testing.T) {
	body := scanner(t).Scan(run.FormatMessages, []byte(`{ "x" : 1e2, "messages": [ {"content":[ {"type":"tool_result","is_error":true,"content":[1],"cache_control":{}} ]} ] }`))
	got := body.WithResults([]wire.Splice{{Old: body.Items[0].Results[0], New: body.NewResult(run.Result{Output: run.Quote(`"<`)})}})
	if want := `{ "x" : 1e2, "messages": [ {"content":[ {"type":"tool_result","content":"\"<","cache_control":{}} ]} ] }`; string(got.Raw) != want {
		t.Errorf("got %s", got.Raw)
	}
}

func TestWithSystem(t *testing.T) {
	const user = `{"role":"user","content":"hi"}`
	for _, c := range []struct {
		format     run.Format
		body, want string
	}{
		{run.FormatChat, `{"messages":[` + user + `]}`, `{"messages":[{"role":"system","content":"new"},` + user + `]}`},
		{run.FormatChat, `{"messages":[{"role":"developer","content":"a"},` + user + `,{"role":"system","content":"b"}]}`,
			`{"messages":[{"role":"developer","content":"new"},` + user + `,{"role":"system","content":"b"}]}`},
		{run.FormatMessages, `{"system":[{"type":"text","text":"a"}],"messages":[` + user + `]}`, `{"system":"new","messages":[` + user + `]}`},
		{run.FormatResponses, `{"input":[{"role":"developer","tools":[]},{"role":"developer","content":"a"},` + user + `]}`,
			`{"input":[{"role":"developer","tools":[]},` + user + `],"instructions":"new"}`},
		{run.FormatResponses, `{"input":"hi"}`, `{"input":"hi","instructions":"new"}`},
	} {
		got := scanner(t).Scan(c.format, []byte(c.body)).WithSystem("new").Raw
		if string(got) != c.want || wire.ReadRequest(c.format, got).System != "new" {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add(`{"model":"m","messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a\\","content":"x"}]},{"role":"tool","content":null}]}`)
	f.Add(`{"input":[{"type":"function_call","call_id":"c"},{"type":"function_call_output","output":[{}]},3,"x"]}`)
	f.Add(`{"messages":[`)
	f.Fuzz(func(t *testing.T, raw string) {
		for _, format := range []run.Format{run.FormatMessages, run.FormatChat, run.FormatResponses, run.FormatPlain} {
			s := scanner(t)
			body := s.Scan(format, []byte(raw))
			if body.Key() != s.Scan(format, []byte(raw)).Key() {
				t.Fatal("the key depends on what the scanner remembers")
			}
			body.Prompt()
			var splices []wire.Splice
			for i, item := range body.Items {
				for _, r := range item.Results {
					splices = append(splices, wire.Splice{Item: i, Old: r, New: body.NewResult(run.Result{Error: "e"})})
				}
			}
			if edited := body.WithResults(splices).WithModel("m").WithSystem("s").Raw; json.Valid([]byte(raw)) && !json.Valid(edited) {
				t.Fatalf("editing broke the JSON: %s", edited)
			}
		}
	})
}
