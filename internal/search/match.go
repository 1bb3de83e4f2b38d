package search

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/retake/retake/internal/store"
)

// maxRecent bounds the searches that are remembered, so that turning a page or
// asking again costs only what has changed.
const maxRecent = 8

// A search is a query whose answers are remembered.
type search struct {
	*query
	// serial tells it from every other search of its mirror, and slot from the recent ones.
	serial, slot int
}

// An answer is what a search knows of one run's events.
type answer struct {
	serial int
	// cleared counts the links that have no match. If found, the next has one.
	cleared int
	found   bool
	// scan is what reading the run itself has shown, if it came to that.
	scan *scan
}

// A verdict is what a passage's text says to a query.
type verdict byte

const (
	unknown verdict = iota
	lacks
	holds
	// mayRunOn is lacks, unless the passage ends within a string.
	mayRunOn
)

// recall returns the search for q, which it makes the latest.
func (m *mirror) recall(q *query) search {
	m.searches++
	s := search{q, m.searches, len(m.recent)}
	if i := slices.IndexFunc(m.recent, func(s search) bool { return bytes.Equal(s.folded, q.folded) }); i >= 0 {
		s = m.recent[i]
		m.recent = slices.Delete(m.recent, i, i+1)
	} else if len(m.recent) == maxRecent {
		s.slot = m.recent[0].slot
		m.recent = slices.Delete(m.recent, 0, 1)
	}
	m.recent = append(m.recent, s)
	return s
}

func (s search) answer(e *entry) *answer {
	a := &e.answers[s.slot]
	if a.serial != s.serial {
		*a = answer{serial: s.serial}
	}
	return a
}

// judge says what a passage's folded text holds, and notes it for the runs that share it.
func (s search) judge(p *passage, folded []byte) verdict {
	v := lacks
	if bytes.Contains(folded, s.folded) {
		v = holds
	} else if s.mayRunOn(folded) {
		v = mayRunOn
	}
	p.judged.Store(int64(s.serial)<<8 | int64(v))
	return v
}

// verdict tells of an entry's link at i as much as is known without reading it.
func (s search) verdict(e *entry, i int) verdict {
	p := e.links[i].passage
	switch judged := p.judged.Load(); {
	case judged>>8 == int64(s.serial):
		return verdict(judged)
	case !s.mayStart(e, i):
		return lacks
	case p.folded != nil:
		return s.judge(p, p.folded)
	}
	return unknown
}

// mayStart reports whether the sieve of an entry's link at i lets a match start there.
func (q *query) mayStart(e *entry, i int) bool {
	if e.runsOn(i) {
		return e.links[i].sieve.passes(q.start)
	}
	return e.links[i].sieve.passes(q.whole)
}

// A pursuit is a run that has links still to be tried.
type pursuit struct {
	*entry
	*answer
}

// match brings the answers for some entries up to the end of what is indexed.
// Each round reads the next candidates of every run that has no match yet:
// at first one each, since that is mostly a match, and then ever more.
func (m *mirror) match(ctx context.Context, s search, entries []*entry) error {
	if err := m.loadSieves(ctx, entries); err != nil {
		return err
	}
	for open, each := slices.Clone(entries), 1; len(open) > 0; each *= 2 {
		err := inShares(open, func(share []*entry) error {
			for _, e := range share {
				if err := m.advance(ctx, s, pursuit{e, s.answer(e)}); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(e *entry) bool { return s.answer(e).found || s.answer(e).cleared == len(e.links) })
		var ids []store.PassageID
		for _, e := range open {
			for i, taken := s.answer(e).cleared, 0; i < len(e.links) && taken < each; i++ {
				if s.verdict(e, i) == unknown {
					ids, taken = append(ids, e.links[i].id), taken+1
				}
			}
		}
		if err := m.readFolded(ctx, ids, func(p *passage, folded []byte) { s.judge(p, folded) }); err != nil {
			return err
		}
	}
	return nil
}

// advance goes through a run's links until one matches or has to be read.
func (m *mirror) advance(ctx context.Context, s search, p pursuit) error {
	for !p.found && p.cleared < len(p.links) {
		switch v := s.verdict(p.entry, p.cleared); {
		case v == unknown:
			return nil
		case v == mayRunOn && p.runsOn(p.cleared):
			text, _, err := m.joined(ctx, p.entry, p.cleared, s.query)
			if err != nil {
				return err
			}
			p.found = bytes.Contains(fold(nil, text), s.folded)
		default:
			p.found = v == holds
		}
		if !p.found {
			p.cleared++
		}
	}
	return nil
}

// events returns the numbers of those indexed events of an entry that match.
func (m *mirror) events(ctx context.Context, q *query, e *entry) (numbers []int, err error) {
	if err := m.loadSieves(ctx, []*entry{e}); err != nil || len(e.links) == 0 {
		return nil, err
	}
	var ids []store.PassageID
	for i, l := range e.links {
		if q.mayStart(e, i) {
			ids = append(ids, l.id)
		}
	}
	type outcome struct {
		offsets  []int
		mayRunOn bool
	}
	var mu sync.Mutex
	outcomes := map[store.PassageID]outcome{}
	err = m.readFolded(ctx, ids, func(p *passage, folded []byte) {
		o := outcome{q.offsets(folded), q.mayRunOn(folded)}
		mu.Lock()
		defer mu.Unlock()
		outcomes[p.id] = o
	})
	for i := 0; i < len(e.links) && err == nil; i++ {
		o := outcomes[e.links[i].id]
		if o.mayRunOn && e.runsOn(i) {
			var text []byte
			text, _, err = m.joined(ctx, e, i, q)
			o.offsets = q.offsets(fold(nil, text))
		}
		for _, offset := range o.offsets {
			numbers = append(numbers, e.links[i].event+offset)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// offsets tells the events of a folded passage that match, counting from 0.
func (q *query) offsets(folded []byte) (offsets []int) {
	for i, text := range bytes.Split(folded, []byte{nextEventMark}) {
		if bytes.Contains(text, q.folded) {
			offsets = append(offsets, i)
		}
	}
	return offsets
}
