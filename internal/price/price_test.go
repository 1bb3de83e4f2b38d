package price

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/retake/retake/internal/run"
)

const unknown = -1

func charge(model string, input, output int64) run.Charge {
	return run.Charge{Model: model, Usage: run.Usage{InputTokens: input, OutputTokens: output}, MinInput: input, MaxInput: input}
}

func wantCost(t *testing.T, table *Table, c run.Charge, want float64) {
	t.Helper()
	if got, known := table.Cost(c); known != (want != unknown) || known && math.Abs(got-want) > 1e-9 {
		t.Errorf("%+v costs %v (known: %v), want %v", c, got, known, want)
	}
}

func load(t *testing.T, content string) (*Table, error) {
	path := filepath.Join(t.TempDir(), "mine.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestListPrices(t *testing.T) {
	table, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{
		"gpt-4o": 0.35, "openai/gpt-4o": 0.35, "gpt-4o-2024-08-06": 0.35, "gpt-4o-2024-05-13": 0.65,
		"anthropic/claude-sonnet-4-5-20250929": 0.45, "gpt-4o-2099-01-01": unknown, "gpt-4o-audio": unknown,
		"GPT-4o": unknown, "azure/gpt-4o": unknown, "ft:gpt-4o": unknown, "": unknown,
	} {
		wantCost(t, table, charge(name, 100_000, 10_000), want)
	}
	wantCost(t, table, charge("claude-sonnet-4-5", 200_000, 0), 0.6)
	wantCost(t, table, charge("claude-sonnet-4-5", 200_001, 1000), 1.200006+0.0225)
	wantCost(t, table, charge("claude-sonnet-4-20250514", 200_001, 0), unknown)
	wantCost(t, table, run.Charge{}, 0)

	c := charge("claude-sonnet-4-5", 1000, 100)
	c.CacheReadTokens, c.CacheWriteTokens, c.LongWrites, c.Searches = 10_000, 3000, 1000, 2
	wantCost(t, table, c, 0.003+0.0015+0.003+0.0075+0.006+0.02)
	c.Model = "gpt-4"
	wantCost(t, table, c, unknown)
	c = charge("gpt-5", 1000, 0)
	c.Tier = "flex"
	wantCost(t, table, c, unknown)
}

func TestFileChangesTheList(t *testing.T) {
	const mine = `{"models": {
		"openai/gpt-4o": {"input": 1, "output": 2},
		"gpt-5@flex": {"input": 3, "output": 4},
		"gpt-4": null,
		"fictional": {"input": 0, "output": 0, "aliases": ["o3"], "long": {"above": 2000000, "input": 7}}
	}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(mine)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{mine, "\ufeff" + strings.ReplaceAll(mine, "\n", "\r\n"), utf16} {
		table, err := load(t, content)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]float64{"gpt-4o": 1, "gpt-4o-2024-08-06": 1, "gpt-4o-2024-05-13": 5, "gpt-4-0613": unknown, "o3": 0} {
			wantCost(t, table, charge(name, 1e6, 0), want)
		}
		c := charge("gpt-5-2025-08-07", 1e6, 0)
		c.Tier = "flex"
		wantCost(t, table, c, 3)
		c = charge("fictional", 1, 1)
		c.CacheReadTokens = 1
		wantCost(t, table, c, 0)
		c.MaxInput = 3e6
		if wantCost(t, table, c, unknown); !table.Splits(c) {
			t.Errorf("%+v is not split", c)
		}
	}
}

func TestBadFileNamesTheCause(t *testing.T) {
	model := func(members string) string { return `{"models": {"m": {` + members + `}}}` }
	for content, want := range map[string]string{
		model(`"input": 1, "outputs": 2`):                                   `model "m": unknown key "outputs"`,
		model(`"input": -1, "output": 2`):                                   `model "m": input is -1`,
		model(`"input": "$1", "output": 2`):                                 `model "m": input must be a number, not a JSON string`,
		model(`"input": 1e999, "output": 2`):                                `model "m": input must be a number`,
		model(`"input": 1`):                                                 `model "m": give both input and output`,
		model(`"input": 1,` + "\n" + `"input": 2`):                          `line 2, model "m": duplicate`,
		model(`"input": 1,5, "output": 2`):                                  `line 1, model "m": invalid character`,
		model(`"input": 1, "output": 2, "long": {"input": 2}`):              `model "m": long.above`,
		model(`"input": 1, "output": 2, "long": {"above": 1, "input": -2}`): `model "m": long.input is -2`,
		`{"models": {"m": null, "openai/m": null}}`:                         `model "openai/m": "m" is already priced`,
		`{"models": {"m ": null}}`:                                          `space around it`,
		`{"m": {"input": 1, "output": 2}}`:                                  `unknown key "m"; write {"models"`,
		`{"models": {}} {}`:                                                 "line 1",
		`[]`:                                                                "it must be an object",
		`{}`:                                                                `there is no "models"`,
		" ":                                                                 "it is empty",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "mine.json") {
			t.Errorf("%s: got %v, want %s", content, err, want)
		}
	}
	if _, err := Load(t.TempDir()); err == nil || !strings.Contains(err.Error(), "must be a file") {
		t.Errorf("a folder: got %v", err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add([]byte(`{"models": {"m": {"input": 1, "output": 2, "aliases": ["n"], "long": {"above": 5, "input": 3}}, "o": null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := &Table{models: map[string]*model{}, aliases: map[string]string{}}
		if _, err := table.add(data); err != nil {
			return
		}
		for name := range table.aliases {
			if usd, _ := table.Cost(charge(name, 1<<32, 1<<32)); !json.Valid(data) || usd < 0 || math.IsInf(usd, 0) {
				t.Errorf("%q costs %v in %s", name, usd, data)
			}
		}
	})
}
