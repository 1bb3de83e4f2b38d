package search

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/retake/retake/internal/store"
)

// A Result says which runs hold some text.
type Result struct {
	// Found has one for each run that was asked about.
	Found []bool
	// Unread counts the runs not found that there was no time to read in full.
	Unread int
	// Damaged names the runs not found that have an event which cannot be read.
	Damaged []string
}

// Backlog counts the events of some runs that a search would have to read first.
func (x *Index) Backlog(ctx context.Context, runs []*store.Summary) (events int, err error) {
	err = x.with(ctx, func() error {
		events = 0
		for _, r := range runs {
			if e := x.entries[r.Key]; e != nil {
				events += max(r.Events-e.indexed, 0)
			}
		}
		return nil
	})
	return events, err
}

// Search tells which of runs hold text, which must not be empty. It first indexes
// what they lack, in their order, for as long as patience or, if that is 0, to
// the end. It finishes any event that it has begun.
func (x *Index) Search(ctx context.Context, runs []*store.Summary, text string, patience time.Duration) (r Result, err error) {
	var until deadline
	if patience > 0 {
		until.Time = time.Now().Add(patience)
	}
	if _, err := x.fill(ctx, runs, until); err != nil {
		return r, err
	}
	q := newQuery(text)
	err = x.with(ctx, func() error {
		r = Result{Found: make([]bool, len(runs))}
		// These have the runs that are still stored and that their label does not settle.
		entries, places := make([]*entry, 0, len(runs)), make([]int, 0, len(runs))
		for i, run := range runs {
			if e := x.entries[run.Key]; e != nil {
				if r.Found[i] = bytes.Contains(e.label, q.folded); !r.Found[i] {
					entries, places = append(entries, e), append(places, i)
				}
			}
		}
		s := x.recall(q)
		if err := x.match(ctx, s, entries); err != nil {
			return err
		}
		for n, e := range entries {
			if err := x.conclude(ctx, &r, places[n], runs[places[n]], pursuit{e, s.answer(e)}, q, until); err != nil {
				return err
			}
		}
		return nil
	})
	return r, err
}

// conclude enters in r the answer for the run at i, and reads what the index cannot give.
func (x *Index) conclude(ctx context.Context, r *Result, i int, run *store.Summary, p pursuit, q *query, until deadline) error {
	if r.Found[i] = p.found; p.found || p.indexed >= run.Events {
		return nil
	}
	// Without a deadline, only an index that has just been lost leaves a sound run behind.
	if !p.damaged && x.trouble == nil && !until.IsZero() {
		r.Unread++
		return nil
	}
	if p.scan == nil {
		p.scan = &scan{done: p.indexed}
	}
	err := p.scan.advance(ctx, x.store, run, q, until, false)
	switch r.Found[i] = p.scan.hit != nil; {
	case r.Found[i]:
	case p.scan.done < run.Events:
		r.Unread++
	case p.scan.damage != nil:
		r.Damaged = append(r.Damaged, run.Metadata.ID)
	}
	return err
}

// Hits returns the first match in each of some runs that Search has found. A hit
// is nil if its run has been removed meanwhile, or the index lost.
func (x *Index) Hits(ctx context.Context, runs []*store.Summary, text string) (hits []*Hit, err error) {
	q := newQuery(text)
	err = x.with(ctx, func() error {
		hits = make([]*Hit, len(runs))
		s := x.recall(q)
		for i, r := range runs {
			e := x.entries[r.Key]
			if hits[i] = q.hit(label(&r.Metadata), place{}, false); hits[i] != nil || e == nil {
				continue
			}
			if err := x.match(ctx, s, []*entry{e}); err != nil {
				return err
			}
			if a := s.answer(e); a.found {
				text, more, err := x.joined(ctx, e, a.cleared, q)
				if err != nil {
					return err
				}
				hits[i] = q.hit(text, e.links[a.cleared].place, more)
			} else if a.scan != nil {
				hits[i] = a.scan.hit
			}
		}
		return nil
	})
	return hits, err
}

// Find returns, in order, the numbers of a run's events that hold text, which
// must not be empty. A model call holds only what its request adds to the run.
func (x *Index) Find(ctx context.Context, run *store.Summary, text string) (numbers []int, err error) {
	if _, err := x.fill(ctx, []*store.Summary{run}, deadline{}); err != nil {
		return nil, err
	}
	q := newQuery(text)
	rest := scan{done: run.Events}
	err = x.with(ctx, func() (err error) {
		if e := x.entries[run.Key]; e != nil {
			rest.done = e.indexed
			numbers, err = x.events(ctx, q, e)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = rest.advance(ctx, x.store, run, q, deadline{}, true)
	return slices.Concat(numbers, rest.events), err
}
