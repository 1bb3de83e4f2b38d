// Package price turns what model calls used into US dollars, from a dated table of
// list prices that a user's file may change. It gives no cost rather than a guess.
package price

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"github.com/retake/retake/internal/run"
)

//go:embed prices.json
var listPrices []byte

// A Table holds models' prices. It is safe for concurrent use.
type Table struct {
	// Source says where the prices come from.
	Source string
	// models has nil for a model whose price a file withdrew.
	models  map[string]*model
	aliases map[string]string
}

// rates are in dollars for a million tokens. One that is nil is not known.
type rates struct {
	Input          *float64 `json:"input"`
	Output         *float64 `json:"output"`
	CacheRead      *float64 `json:"cache_read"`
	CacheWrite     *float64 `json:"cache_write"`
	CacheWriteLong *float64 `json:"cache_write_long"`
}

type model struct {
	rates
	// WebSearch is in dollars for a thousand searches.
	WebSearch *float64 `json:"web_search"`
	// Long has the rates for all of a call that sends more than Above tokens.
	Long *struct {
		Above int64 `json:"above"`
		rates
	} `json:"long"`
	// Aliases are other names, such as dated snapshots, with the same prices.
	Aliases []string `json:"aliases"`
}

// Load returns the list prices, as changed by the file at path if that is not empty.
// The error wraps [fs.ErrNotExist] if there is no such file.
func Load(path string) (*Table, error) {
	t := &Table{models: map[string]*model{}, aliases: map[string]string{}}
	list, err := t.add(listPrices)
	if err != nil {
		return nil, fmt.Errorf("read the list prices: %w", err)
	}
	t.Source = "list prices of " + list.Date
	if path == "" {
		return t, nil
	}
	data, err := readFile(path)
	if err == nil {
		_, err = t.add(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the prices in %s: %w", path, err)
	}
	t.Source += ", and " + path
	return t, nil
}

// bare returns a model's name without its provider's.
func bare(name string) string {
	if provider, rest, ok := strings.Cut(name, "/"); ok && (provider == string(run.Anthropic) || provider == string(run.OpenAI)) {
		return rest
	}
	return name
}

// find returns the prices of a charge's model in its tier, or nil.
func (t *Table) find(c run.Charge) *model {
	name, tier := bare(c.Model), ""
	if c.Tier != "" {
		tier = "@" + c.Tier
	}
	if m, ok := t.models[name+tier]; ok {
		return m
	}
	if original, ok := t.aliases[name+tier]; ok {
		return t.models[original]
	}
	if original, ok := t.aliases[name]; ok {
		return t.models[original+tier]
	}
	return nil
}

// Splits reports whether a charge sums calls on both sides of the size at which
// its model's rates rise, so that each has to be priced alone.
func (t *Table) Splits(c run.Charge) bool {
	m := t.find(c)
	return m != nil && m.Long != nil && c.MinInput <= m.Long.Above && c.MaxInput > m.Long.Above
}

// Cost returns the price of a charge. It is not known if the table lacks the model
// or a rate for something that was used, or if it [Table.Splits] the charge.
func (t *Table) Cost(c run.Charge) (usd float64, known bool) {
	if c == (run.Charge{}) {
		return 0, true
	}
	m := t.find(c)
	if m == nil || t.Splits(c) {
		return 0, false
	}
	r := m.rates
	if m.Long != nil && c.MinInput > m.Long.Above {
		r = m.Long.rates
	}
	if r.Input != nil && *r.Input == 0 { // what is free to send is free to cache
		r.CacheRead, r.CacheWrite, r.CacheWriteLong = cmp.Or(r.CacheRead, r.Input), cmp.Or(r.CacheWrite, r.Input), cmp.Or(r.CacheWriteLong, r.Input)
	}
	for _, item := range []struct {
		count int64
		rate  *float64
		per   float64
	}{
		{c.InputTokens, r.Input, 1e6},
		{c.OutputTokens, r.Output, 1e6},
		{c.CacheReadTokens, r.CacheRead, 1e6},
		{c.CacheWriteTokens - c.LongWrites, r.CacheWrite, 1e6},
		{c.LongWrites, r.CacheWriteLong, 1e6},
		{c.Searches, m.WebSearch, 1e3},
	} {
		if item.count == 0 {
			continue
		}
		if item.rate == nil {
			return 0, false
		}
		usd += float64(item.count) * *item.rate / item.per
	}
	return usd, true
}
