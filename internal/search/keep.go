package search

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

const (
	// stepLength is about how long a Step indexes, and stepRuns for how many runs it loads sieves.
	stepLength = 30 * time.Millisecond
	stepRuns   = 1000
)

// Step does a little of what would otherwise hold up a search, for the newest
// runs first, and reports whether more is to be done. Its error says why runs
// cannot be indexed for now; a search then reads them.
func (x *Index) Step(ctx context.Context) (more bool, err error) {
	var roll *store.Roll
	var littered store.Index
	var trouble error
	behind := false
	err = x.with(ctx, func() error {
		if roll, trouble = x.roll, x.trouble; x.littered && trouble == nil {
			littered, x.littered = x.stored, false
		}
		var unsifted []*entry
		for _, e := range x.order {
			if behind = behind || e.indexed < e.run.Events && !e.damaged; e.sifted < len(e.links) && len(unsifted) < stepRuns {
				unsifted = append(unsifted, e)
			}
		}
		more = len(unsifted) == stepRuns
		return x.loadSieves(ctx, unsifted)
	})
	switch {
	case err != nil || trouble != nil:
		return false, errors.Join(err, trouble)
	case littered != nil: // a run that is discarded goes without a word to the index
		return true, x.store.PruneIndex(ctx)
	case behind:
		behind, err = x.fill(ctx, roll.Runs, deadline{time.Now().Add(stepLength)})
	default:
		x.rest(roll)
	}
	return more || behind, err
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
