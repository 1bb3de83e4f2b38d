package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/sqlite"
)

// pricedEngine opens an engine whose user keeps the given file of prices, if any.
func pricedEngine(t testing.TB, prices string, env ...string) *Engine {
	t.Helper()
	home := t.TempDir()
	if dir := filepath.Join(home, ".config", "retake"); prices != "" {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "prices.json"), []byte(prices), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	e, err := Open(t.Context(), Config{Dir: home, Env: append(env, "HOME="+home, "USERPROFILE="+home), OpenStore: sqlite.Open})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func billedCall(model string, status int, input int64) run.Exchange {
	return run.Exchange{Format: run.FormatChat, Model: model, Status: status, Usage: run.Usage{InputTokens: input}}
}

// storeCalls stores a run under metadata that claims it was free.
func storeCalls(t testing.TB, e *Engine, id string, calls ...run.Exchange) run.Metadata {
	t.Helper()
	w, err := e.store.Create(t.Context(), run.Metadata{ID: id, Meter: run.Meter{Calls: len(calls)}})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close(t.Context())
	var events []run.Event
	for i, x := range calls {
		events = append(events, run.Event{Type: run.TypeLLMCall, ID: run.NewID(), Number: i + 1, Exchange: &x})
	}
	if err := w.Append(t.Context(), w.Prepare([]byte("{}")), events...); err != nil {
		t.Fatal(err)
	}
	m, err := e.store.Run(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func costText(usd float64, known bool) string {
	if !known {
		return "unknown"
	}
	return fmt.Sprintf("%.6g", usd)
}

func TestCostIsTheSameByMeterAndByEvents(t *testing.T) {
	e := pricedEngine(t, `{"models": {"fictional": {"input": 1, "output": 1, "long": {"above": 1500, "input": 10}}}}`)
	paid := billedCall("gpt-4o", 200, 1e5)
	listing := run.Exchange{Format: run.FormatPlain, Status: 200}
	for id, c := range map[string]struct {
		calls []run.Exchange
		want  string
	}{
		"two-models":  {[]run.Exchange{paid, listing, billedCall("claude-haiku-4-5", 200, 1e5), paid}, "0.6"},
		"many-pages":  {slices.Repeat([]run.Exchange{paid}, 600), "150"},
		"long-prompt": {[]run.Exchange{billedCall("gpt-5.4", 200, 2e5), billedCall("gpt-5.4", 200, 3e5)}, "2"},
		"users-tier":  {[]run.Exchange{billedCall("fictional", 200, 1000), billedCall("fictional", 200, 2000)}, "0.021"},
		"refused":     {[]run.Exchange{billedCall("no-such-model", 404, 0), paid}, "0.25"},
		"unknown":     {[]run.Exchange{paid, billedCall("no-such-model", 200, 1)}, "unknown"},
		"no-usage":    {[]run.Exchange{paid, billedCall("gpt-4o", 200, 0)}, "unknown"},
		"negative":    {[]run.Exchange{paid, billedCall("gpt-4o", 200, -1)}, "unknown"},
		"scripted":    {[]run.Exchange{billedCall(run.ScriptedName, 200, 0), paid}, "unknown"},
		"no-calls":    {[]run.Exchange{listing}, "unknown"},
	} {
		m := storeCalls(t, e, id, c.calls...)
		if got := costText(e.Cost(t.Context(), m)); got != c.want || m.Meter.Calls != m.Totals.ModelCalls {
			t.Errorf("%s costs %s by %+v, want %s", id, got, m.Meter, c.want)
		}
		m.Meter = run.Meter{}
		for range 2 {
			if got := costText(e.Cost(t.Context(), m)); got != c.want {
				t.Errorf("%s costs %s without a meter, want %s", id, got, c.want)
			}
		}
	}
}

func TestMeteredCostReadsNoEvent(t *testing.T) {
	e := pricedEngine(t, "")
	m := storeCalls(t, e, "a", billedCall("gpt-4o", 200, 1e5))
	if err := e.store.Remove(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	if got := costText(e.Cost(t.Context(), m)); got != "0.25" {
		t.Errorf("it costs %s", got)
	}
}

func TestPricesInForce(t *testing.T) {
	const mine = `{"models": {"gpt-4o": {"input": 1, "output": 1}}}`
	call := billedCall("gpt-4o", 200, 1e6)
	for _, c := range []struct{ file, env, source, cost string }{
		{"", "", "list prices of 20", "2.5"},
		{mine, "", "prices.json", "1"},
		{mine, "XDG_CONFIG_HOME=" + t.TempDir(), "list prices of 20", "2.5"},
		{mine, "RETAKE_PRICES=~/.config/retake/prices.json", "prices.json", "1"},
		{mine, "RETAKE_PRICES=absent.json", "absent.json: ", "unknown"},
		{`{"models": {"gpt-4o": {}}}`, "", `prices.json: model "gpt-4o"`, "unknown"},
	} {
		e := pricedEngine(t, c.file, c.env)
		source, err := e.Prices()
		if err != nil {
			source = err.Error()
		}
		if got := costText(e.CallCost(&call)); got != c.cost || !strings.Contains(source, c.source) || (err != nil) != (got == "unknown") {
			t.Errorf("%+v: the call costs %s by %q", c, got, source)
		}
	}
}
