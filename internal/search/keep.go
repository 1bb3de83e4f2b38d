package search

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

const (
	// A Step indexes for about stepLength, or reads about stepPassages into memory.
	stepLength   = 30 * time.Millisecond
	stepPassages = 1000
)

// Step does a little of what would otherwise hold up a search, for the newest
// runs first, and reports whether more is to be done. Its error says why runs
// cannot be indexed for now; a search then reads them.
func (x *Index) Step(ctx context.Context) (more bool, err error) {
	var roll *store.Roll
	var littered store.Index
	var trouble error
	behind := false
	err = x.with(ctx, func() (err error) {
		if roll, trouble = x.roll, x.trouble; x.littered && trouble == nil {
			littered, x.littered = x.stored, false
		}
		behind = slices.ContainsFunc(x.order, func(e *entry) bool { return e.indexed < e.run.Events && !e.damaged })
		more, err = x.warm(ctx)
		return err
	})
	switch {
	case err != nil || trouble != nil:
		return false, errors.Join(err, trouble)
	case littered != nil: // a run that is discarded goes without a word to the index
		return true, x.store.PruneIndex(ctx)
	case behind && !more:
		behind, err = x.fill(ctx, roll.Runs, deadline{time.Now().Add(stepLength)})
	default:
		x.rest(roll)
	}
	return more || behind, err
}

// warm reads some sieves into memory or, once it has them all, some texts. It
// takes every run's first passages first, since a common word is found there.
func (m *mirror) warm(ctx context.Context) (more bool, err error) {
	var unsifted, cold []*entry
	sieves, depth := 0, math.MaxInt
	for _, e := range m.order {
		if e.sifted < len(e.links) && sieves < stepPassages {
			unsifted, sieves = append(unsifted, e), sieves+len(e.links)-e.sifted
		}
		if e.warmed < len(e.links) && m.held < maxHeld {
			cold, depth = append(cold, e), min(depth, e.warmed)
		}
	}
	if err := m.loadSieves(ctx, unsifted); err != nil || sieves >= stepPassages {
		return true, err
	}
	var ids []store.PassageID
	for ; len(cold) > 0 && len(ids) < stepPassages; depth++ {
		for _, e := range cold {
			if e.warmed <= depth && len(ids) < stepPassages {
				if l := e.links[e.warmed]; l.folded == nil {
					ids = append(ids, l.id)
				}
				e.warmed++
			}
		}
		cold = slices.DeleteFunc(cold, func(e *entry) bool { return e.warmed == len(e.links) })
	}
	return len(cold) > 0, m.readFolded(ctx, ids, func(*passage, []byte) {})
}

// rest frees the memory of the readings that will not go on.
func (x *Index) rest(roll *store.Roll) {
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	default:
		return
	}
	maps.DeleteFunc(x.filler.readings, func(key store.RunKey, _ *reading) bool {
		return !slices.ContainsFunc(roll.Runs, func(r *store.Summary) bool { return r.Key == key && r.Metadata.Status == run.StatusRunning })
	})
}
