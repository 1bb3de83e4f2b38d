package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/retake/retake/internal/run"
)

// A Revision counts a backend's changes to its runs.
type Revision int64

// Changes names the runs that were created, made visible, adopted, saved,
// released or removed. It need not name one that was only appended to.
type Changes struct {
	// Runs may name a run more than once.
	Runs []RunKey
	// Lost is set if the backend has forgotten some, so that any run may have changed.
	Lost     bool
	Revision Revision
}

// A Summary is a run at one moment. It never changes.
type Summary struct {
	Key      RunKey
	Metadata run.Metadata
	// Events is the number of the last event, even if the metadata is damaged.
	Events int
}

// Log returns the run as it stood when it was summarised.
func (r *Reader) Log(s *Summary) *Log {
	return Log{Log: run.Log{Metadata: s.Metadata, Len: s.Events}, Version: Version{Key: s.Key, Events: s.Events}}.With(r)
}

// A Roll is every run at one moment. It never changes.
type Roll struct {
	// Runs has the newest first, by CreatedAt.
	Runs []*Summary
}

// A Catalog keeps every run's metadata in memory, and reads again only that of
// the runs that are live or have changed. It is safe for concurrent use.
type Catalog struct {
	backend Backend

	mu       sync.Mutex
	roll     *Roll
	revision Revision
	live     map[RunKey]Record
}

// Catalog returns a Catalog that has read nothing yet.
func (s *Store) Catalog() *Catalog { return &Catalog{backend: s.backend} }

// Roll returns the runs as they stand now. While none changes it returns the
// same Roll, and a run that has not changed mostly keeps its Summary.
func (c *Catalog) Roll(ctx context.Context) (*Roll, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, fmt.Errorf("list runs: %w", err)
	}
	return c.roll, nil
}

func (c *Catalog) refresh(ctx context.Context) error {
	// The changes are read first, so one that races with this is read again next time.
	changes, err := c.backend.Changes(ctx, c.revision)
	if err != nil {
		return err
	}
	whole := c.roll == nil || changes.Lost
	var filter Filter
	if !whole {
		filter.Keys = changes.Runs
		for key := range c.live {
			filter.Keys = append(filter.Keys, key)
		}
		if len(filter.Keys) == 0 {
			return nil
		}
	}
	records, err := c.backend.Runs(ctx, filter)
	if err != nil {
		return err
	}
	outdated := make(map[RunKey]bool, len(filter.Keys))
	for _, key := range filter.Keys {
		outdated[key] = true
	}
	var runs []*Summary
	live := map[RunKey]Record{}
	for _, r := range records {
		if r.Live {
			live[r.Key] = r
		}
		if was, ok := c.live[r.Key]; ok && !whole && r.same(was) {
			delete(outdated, r.Key)
		} else {
			runs = append(runs, &Summary{Key: r.Key, Metadata: r.describe(), Events: r.Events})
		}
	}
	c.revision, c.live = changes.Revision, live
	slices.SortFunc(runs, newestFirst)
	switch {
	case whole:
		c.roll = &Roll{runs}
	case len(outdated) > 0:
		c.roll = c.roll.replace(outdated, runs)
	}
	return nil
}

func (r Record) same(o Record) bool {
	return r.Live == o.Live && r.Events == o.Events && bytes.Equal(r.Tally, o.Tally) && bytes.Equal(r.Metadata, o.Metadata)
}

// replace returns r without the outdated runs, and with the fresh ones, which are in order.
func (r *Roll) replace(outdated map[RunKey]bool, fresh []*Summary) *Roll {
	runs := make([]*Summary, 0, len(r.Runs)+len(fresh))
	for _, s := range r.Runs {
		for len(fresh) > 0 && newestFirst(fresh[0], s) < 0 {
			runs, fresh = append(runs, fresh[0]), fresh[1:]
		}
		if !outdated[s.Key] {
			runs = append(runs, s)
		}
	}
	return &Roll{append(runs, fresh...)}
}

func newestFirst(a, b *Summary) int {
	return cmp.Or(b.Metadata.CreatedAt.Compare(a.Metadata.CreatedAt), cmp.Compare(b.Key, a.Key))
}
