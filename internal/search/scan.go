package search

import (
	"context"

	"github.com/retake/retake/internal/store"
)

// A scan reads a run's events themselves, where the index cannot have them.
type scan struct {
	// done counts the events that have been read.
	done int
	// hit is the first match, and events has the numbers of all that match.
	hit    *Hit
	events []int
	// damage is why the first event that could not be read was passed over.
	damage error
}

// advance reads on in r until it ends, the deadline has passed or, unless all
// matches are wanted, there is one.
func (c *scan) advance(ctx context.Context, s *store.Store, r *store.Summary, q *query, until deadline, all bool) error {
	more := func() bool { return c.done < r.Events && (all || c.hit == nil) && !until.passed() }
	if !more() {
		return nil
	}
	g, _, _ := resume(ctx, s, r, c.done) // what it fails to recall is only read again
	for ; more(); c.done++ {
		var hit *Hit
		e, err := g.next(ctx, r)
		if err == nil {
			err = g.text(ctx, e, func(text string, _ bool) {
				if hit == nil {
					hit = q.hit([]byte(text), place{event: e.Number, ids: e.ID}, false)
				}
			})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if c.damage == nil {
			c.damage = err
		}
		if c.hit == nil {
			c.hit = hit
		}
		if hit != nil {
			c.events = append(c.events, e.Number)
		}
	}
	return nil
}
