package wire

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

func FuzzCutter(f *testing.F) {
	f.Add(`{"messages":[{"a":"]"}, 1,"x"]}`, `{"messages":[{"a":"]"}, 12,"x",{}],"model":"m"}`)
	f.Add(`{"messages":[1,2,3]}`, `{"messages":[1,2]}`)
	f.Add(`{"messages":[1,2]}`, `{"messages":[1,]}`)
	f.Add(`{"messages":[]}`, `{"system":"messages","messages":"none"}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var used, fresh Cutter
		used.Cut(run.FormatChat, []byte(first))
		bounds := used.Cut(run.FormatChat, []byte(second))
		if !json.Valid([]byte(second)) {
			return
		}
		var got, want []string
		for _, b := range bounds {
			got = append(got, second[b[0]:b[1]])
		}
		if list := gjson.Get(second, "messages"); list.IsArray() {
			for _, item := range list.Array() {
				want = append(want, item.Raw)
			}
		}
		if !slices.Equal(got, want) || !slices.Equal(bounds, fresh.Cut(run.FormatChat, []byte(second))) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

var itemsWithResults = map[run.Format][2]string{
	run.FormatMessages: {
		`{"content":[{"content":[{"type":"text","text":"]"}], "type":"tool_result"},"x",{"type":"text","content":"kept"}],"role":"user"}`,
		`{"content":[{"content":"", "type":"tool_result"},"x",{"type":"text","content":"kept"}],"role":"user"}`,
	},
	run.FormatChat:      {`{"role":"tool","content":"a\"b"}`, `{"role":"tool","content":""}`},
	run.FormatResponses: {`{"output":{"n":1},"type":"function_call_output"}`, `{"output":"","type":"function_call_output"}`},
}

func TestWithoutResults(t *testing.T) {
	for format, item := range itemsWithResults {
		if got := string(WithoutResults(format, []byte(item[0]))); got != item[1] {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func FuzzWithoutResultsKeepsAllElse(f *testing.F) {
	for _, item := range itemsWithResults {
		f.Add([]byte(item[0]))
	}
	f.Fuzz(func(t *testing.T, item []byte) {
		for format := range itemsWithResults {
			rest := func(item []byte) Message {
				m := ReadMessage(format, item)
				m.Content = slices.DeleteFunc(m.Content, func(b Block) bool { return b.Type == BlockToolResult })
				return m
			}
			if hollow := WithoutResults(format, item); json.Valid(item) {
				if d := cmp.Diff(rest(item), rest(hollow)); d != "" {
					t.Errorf("%s: %s", format, d)
				}
			}
		}
	})
}
