package engine

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/retake/retake/internal/price"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/settings"
)

// maxCosts bounds how many runs' costs are remembered.
const maxCosts = 10_000

// A pricing holds the table, which is read on first use, and the costs of the
// runs that had to be read to be priced.
type pricing struct {
	once  sync.Once
	table *price.Table
	err   error

	mu    sync.Mutex
	costs map[costKey]cost
}

// A costKey tells a run from what it was before, and from a later one with its id.
type costKey struct {
	id      string
	created int64
	totals  run.Totals
}

type cost struct {
	usd   float64
	known bool
}

func (e *Engine) prices() (*price.Table, error) {
	p := &e.pricing
	p.once.Do(func() { p.table, p.err = loadPrices(e.host.Dir, settings.Load(e.host.Dir, e.host.Env)) })
	return p.table, p.err
}

// loadPrices applies the file that RETAKE_PRICES names, or else the one in the
// user's configuration folder, which need not exist.
func loadPrices(dir string, s settings.Settings) (*price.Table, error) {
	if path := s.Get("RETAKE_PRICES"); path != "" {
		if rest, ok := strings.CutPrefix(path, "~/"); ok { // no shell expands it in a .env file
			path = filepath.Join(s.Home(), rest)
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return price.Load(path)
	}
	config := s.WithoutFiles().Get("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		if s.Home() == "" {
			return price.Load("")
		}
		config = filepath.Join(s.Home(), ".config")
	}
	table, err := price.Load(filepath.Join(config, "retake", "prices.json"))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return price.Load("")
	}
	return table, err
}

// Prices says where the prices in force come from. If the user's file is bad, the
// error says how, and no cost is known.
func (e *Engine) Prices() (source string, err error) {
	table, err := e.prices()
	if err != nil {
		return "", err
	}
	return table.Source, nil
}

// CallCost returns the price of one model call in US dollars.
func (e *Engine) CallCost(x *run.Exchange) (usd float64, known bool) {
	table, err := e.prices()
	if err != nil || x == nil || x.Format == run.FormatPlain {
		return 0, false
	}
	charge, ok := x.Charge()
	if !ok {
		return 0, false
	}
	return table.Cost(charge)
}

// Cost returns the price of a run's model calls in US dollars, those that a fork
// shares with its base included. It is known only if the run used tokens, and
// every call's price is known. A run whose meter does not tell is read, once.
func (e *Engine) Cost(ctx context.Context, m run.Metadata) (usd float64, known bool) {
	table, err := e.prices()
	if err != nil || m.Meter.Unclear || m.Totals.Usage == (run.Usage{}) {
		return 0, false
	}
	if m.Meter.Calls != m.Totals.ModelCalls || slices.ContainsFunc(m.Meter.Charges, table.Splits) {
		c := e.rememberedCost(ctx, m)
		return c.usd, c.known
	}
	for _, charge := range m.Meter.Charges {
		part, known := table.Cost(charge)
		if !known {
			return 0, false
		}
		usd += part
	}
	return usd, true
}

func (e *Engine) rememberedCost(ctx context.Context, m run.Metadata) cost {
	p, state := &e.pricing, costKey{m.ID, m.CreatedAt.UnixNano(), m.Totals}
	p.mu.Lock()
	c, ok := p.costs[state]
	p.mu.Unlock()
	if ok {
		return c
	}
	c, err := e.readCost(ctx, m)
	if err != nil {
		return cost{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.costs == nil || len(p.costs) >= maxCosts {
		p.costs = map[costKey]cost{}
	}
	p.costs[state] = c
	return c
}

// readCost prices a run call by call.
func (e *Engine) readCost(ctx context.Context, m run.Metadata) (cost, error) {
	events, err := e.store.Events(ctx, m.ID)
	if err != nil {
		return cost{}, err
	}
	sum := 0.0
	for _, event := range events[:min(len(events), m.Totals.Events)] {
		if event.IsModelCall() {
			usd, known := e.CallCost(event.Exchange)
			if !known {
				return cost{}, nil
			}
			sum += usd
		}
	}
	return cost{sum, true}, nil
}
