package engine

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/retake/retake/internal/cache"
	"github.com/retake/retake/internal/price"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/store"
)

// costBudget is the memory for the costs of runs that had to be read to be priced.
const costBudget = 2 << 20

// A pricing is set up on first use.
type pricing struct {
	once  sync.Once
	table *price.Table
	err   error
	costs *cache.Cache[store.RunKey, cost]
}

// A cost is the price of a run's first events.
type cost struct {
	events  int
	usd     float64
	unknown bool
}

func (e *Engine) prices() (*price.Table, error) {
	p := &e.pricing
	p.once.Do(func() {
		p.table, p.err = loadPrices(e.host)
		p.costs = cache.New[store.RunKey, cost](costBudget)
	})
	return p.table, p.err
}

// loadPrices applies the file that RETAKE_PRICES names, or else the one in the
// user's configuration folder, which need not exist.
func loadPrices(h session.Host) (*price.Table, error) {
	s := settings.Load(h.Dir, h.Env)
	if path := s.Get("RETAKE_PRICES"); path != "" {
		return price.Load(h.Path(path))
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
		return e.readCost(ctx, m)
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

// readCost prices a run call by call. It goes on from where it last got to, and
// stops at the first call of unknown price.
func (e *Engine) readCost(ctx context.Context, m run.Metadata) (usd float64, known bool) {
	const step = 256
	log, err := e.store.Reader().OpenID(ctx, m.ID)
	if err != nil {
		return 0, false
	}
	c, _ := e.pricing.costs.Get(log.Version.Key)
	for c.events < log.Len && !c.unknown {
		err := log.Each(ctx, c.events+1, min(step, log.Len-c.events), func(event run.Event) {
			c.events++
			if event.IsModelCall() {
				part, known := e.CallCost(event.Exchange)
				c.usd, c.unknown = c.usd+part, c.unknown || !known
			}
		})
		if err != nil {
			return 0, false
		}
		e.pricing.costs.Put(log.Version.Key, c, 0)
	}
	if c.unknown {
		return 0, false
	}
	return c.usd, true
}
