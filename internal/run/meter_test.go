package run_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/run"
)

func TestChargeReadsTheReply(t *testing.T) {
	usage := run.Usage{InputTokens: 5, OutputTokens: 2, CacheWriteTokens: 10}
	for _, c := range []struct{ reply, want string }{
		{`{"usage": {"service_tier": "standard", "inference_geo": "not_available", "iterations": [{"type": "message"}]}}`, " 0 0"},
		{`data: {"message":{"usage":{"cache_creation":{"ephemeral_1h_input_tokens":7},"inference_geo":"us"}}}` + "\n\n" +
			`data: {"usage":{"server_tool_use":{"web_search_requests":3}}}`, "us 7 3"},
		{`{"usage":{"input_tokens_details":{"cache_write_tokens_details":{"ttl_12h_tokens" : 4}}}}`, " 4 0"},
		{`data: {"service_tier":"auto","usage":null}` + "\n\n" + `data: {"service_tier":"flex","usage":{}}`, "flex 0 0"},
		{`{"usage":{"service_tier":"priority","speed":"fast"}}`, "priority+fast 0 0"},
		{`{"text":"\"service_tier\":\"flex\" \"usage\":{\"audio_tokens\":1}","input":{"speed":"fast"},"usage":{"audio_tokens":0}}`, " 0 0"},
		{`{"usage":{"prompt_tokens_details":{"audio_tokens":9},"completion_tokens_details":{"audio_tokens":0}}}`, "unclear"},
		{`{"usage":{"iterations":[{"type":"compaction"}]}}`, "unclear"},
		{`{"usage":{"ephemeral_1h_input_tokens":11}}`, "unclear"},
		{`{"usage":{"web_search_requests":99999999999999999999}}`, "unclear"},
	} {
		x := run.Exchange{Model: "m", Usage: usage, Response: []byte(c.reply)}
		got := "unclear"
		if charge, ok := x.Charge(); ok {
			got = fmt.Sprintf("%s %d %d", charge.Tier, charge.LongWrites, charge.Searches)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.reply, got, c.want)
		}
	}
}

func FuzzCharge(f *testing.F) {
	f.Add(`{"usage":{"speed":"fast","ttl_12h_tokens":1},"service_tier":"`)
	f.Fuzz(func(t *testing.T, reply string) {
		x := run.Exchange{Usage: run.Usage{CacheWriteTokens: 5}, Response: []byte(reply)}
		if c, ok := x.Charge(); ok && (c.Usage != x.Usage || c.LongWrites < 0 || c.LongWrites > 5 || c.Searches < 0) {
			t.Errorf("%+v", c)
		}
	})
}

func call(model string, input int64) run.Event {
	return run.Event{Exchange: &run.Exchange{Format: run.FormatChat, Status: 200, Model: model, Usage: run.Usage{InputTokens: input}}}
}

func TestMeterSumsLikeCalls(t *testing.T) {
	var m run.Metadata
	m.Count(call("a", 10))
	earlier := m
	failed := call("b", 0)
	failed.Exchange.Status = 429
	for _, e := range []run.Event{call("a", 200_000), call("a", 30), failed, call("a", 200_001)} {
		m.Count(e)
	}
	charge := func(sum, least, most int64) run.Charge {
		return run.Charge{Model: "a", Usage: run.Usage{InputTokens: sum}, MinInput: least, MaxInput: most}
	}
	want := run.Meter{Calls: 5, Charges: []run.Charge{charge(40, 10, 30), charge(200_000, 200_000, 200_000), charge(200_001, 200_001, 200_001)}}
	if d := cmp.Diff(want, m.Meter); d != "" {
		t.Error(d)
	}
	if got := earlier.Meter.Charges[0]; got != charge(10, 10, 10) {
		t.Errorf("an earlier copy changed to %+v", got)
	}
	if m.Count(call("a", 0)); !m.Meter.Unclear {
		t.Error("a reply with no count left the meter clear")
	}
}

func TestMeterStaysSmall(t *testing.T) {
	var varied, long run.Metadata
	for i := range 100 {
		varied.Count(call(fmt.Sprint(i%50), 1))
	}
	long.Count(call(strings.Repeat("m", 1000), 1))
	if varied.Meter.Calls != 24 || long.Meter.Calls != 0 {
		t.Errorf("the meters cover %d and %d calls", varied.Meter.Calls, long.Meter.Calls)
	}
}
