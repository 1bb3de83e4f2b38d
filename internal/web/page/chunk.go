package page

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
)

// chunkLength is about two screens of cards.
const chunkLength = 50

// The lists that come in chunks.
const (
	ofEvents = "events" // a run's timeline
	ofShared = "shared" // the shared start of two runs
	ofRows   = "rows"   // what follows it
)

// A chunk is a stretch of a list. It has Cards or Rows, or else the address of a part that does.
type chunk struct {
	Cards []card
	Rows  []row
	Part  string
	Count int
	// Base and Fork number the last events that it holds of each side, and are 0 for none.
	Base, Fork int
	// Differs is set if it has a row that is not the same on both sides.
	Differs bool
}

// chunks cuts up a list's items from first to before end, and fills the chunks around the index
// near, which is negative for none.
func (s *scene) chunks(ctx context.Context, of string, first, end, near int) ([]chunk, error) {
	live := s.fork.Metadata.Status == run.StatusRunning && of != ofShared
	var all []chunk
	for from := first; from < end; from += chunkLength {
		count := min(chunkLength, end-from)
		isNear := near >= 0 && near+chunkLength*3/4 >= from && near-chunkLength/2 < from+count
		// The rows of a window will not be there to ask for later.
		if s.offline || isNear || live && from+count+chunkLength/2 >= end || of == ofRows && s.alignment.Partial {
			c, err := s.chunk(ctx, of, from, count)
			if err != nil {
				return nil, err
			}
			all = append(all, c)
			continue
		}
		c := s.outline(of, from, count)
		c.Part = s.place.top().part("chunk", "of", of, "from", strconv.Itoa(from), "count", strconv.Itoa(count))
		all = append(all, c)
	}
	return all, nil
}

// outline returns a chunk without its content.
func (s *scene) outline(of string, from, count int) chunk {
	c := chunk{Count: count}
	if of != ofRows {
		c.Base, c.Fork = from+count, from+count
		return c
	}
	for _, r := range s.alignment.Rows[from : from+count] {
		if r.A != nil {
			c.Base = r.A.Number
		}
		if r.B != nil {
			c.Fork = r.B.Number
		}
		c.Differs = c.Differs || r.Status != diff.Same
	}
	return c
}

func (s *scene) chunkPart(ctx context.Context, of string, from, count int) (chunk, error) {
	count = min(count, chunkLength)
	switch {
	case of == ofEvents && s.base == nil, of == ofShared && s.base != nil:
	case of == ofRows && s.base != nil:
		if err := s.align(ctx, true); err != nil {
			return chunk{}, err
		}
		from = min(from, len(s.alignment.Rows))
		count = min(count, len(s.alignment.Rows)-from)
	default:
		return chunk{}, badRequest{fmt.Errorf("this page has no list of %q: reload it", of)}
	}
	return s.chunk(ctx, of, from, count)
}

func (s *scene) chunk(ctx context.Context, of string, from, count int) (c chunk, err error) {
	switch c = s.outline(of, from, count); of {
	case ofEvents:
		c.Cards, err = s.cards(ctx, from, count)
	case ofShared:
		c.Rows, err = s.sharedRows(ctx, from, count)
	default:
		c.Rows, err = s.rows(ctx, from, count)
	}
	return c, err
}

// cards returns a stretch of the timeline, after the first from events.
func (s *scene) cards(ctx context.Context, from, count int) (cards []card, err error) {
	before := min(from, 1) // the event before tells whether the first changed files
	events, err := s.fork.Events(ctx, from+1-before, count+before)
	folder, changedIn := s.fork.Metadata.StartSnapshot, ""
	for _, e := range events {
		if e.Number > from {
			c := s.card("", e)
			// The wire does not show which call of a round changed the folder, so each is marked.
			changed := !e.Snapshot.IsZero() && !folder.IsZero() && e.Snapshot != folder
			if caller, _ := e.Call(); changed {
				changedIn = caller
			} else if e.Tool != nil && !e.Tool.AtSource && caller != "" {
				changed = caller == changedIn
			}
			c.mark(changed, badge{"plain", "files", "The folder changed at this step, or in its round of calls"})
			cards = append(cards, c)
		} else {
			folder = run.Hash{}
		}
		folder = cmp.Or(e.Snapshot, folder)
	}
	return cards, err
}

func (s *scene) sharedRows(ctx context.Context, from, count int) (rows []row, err error) {
	inFork, err := s.fork.Events(ctx, from+1, count)
	if err != nil {
		return nil, err
	}
	inBase, err := s.base.Events(ctx, from+1, count)
	for i := range min(len(inFork), len(inBase)) {
		rows = append(rows, row{Status: diff.Same, Base: new(s.card(sideBase, inBase[i])), Fork: new(s.card(sideFork, inFork[i]))})
	}
	return rows, err
}

func (s *scene) rows(ctx context.Context, from, count int) (rows []row, err error) {
	parting := s.divergence()
	for i := from; i < from+count && err == nil; i++ {
		r := s.row(s.alignment.Rows[i])
		if r.After = parting >= 0 && i >= parting; i == parting {
			r.Banner, err = s.banner(ctx)
		}
		rows = append(rows, r)
	}
	return rows, err
}
