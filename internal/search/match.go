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

// A search is a query, and how far it has come in each run.
type search struct {
	*query
	answers map[store.RunKey]*answer
}

// An answer is what a search knows of one run's events.
type answer struct {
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
func (m *mirror) recall(q *query) *search {
	s := &search{q, map[store.RunKey]*answer{}}
	if i := slices.IndexFunc(m.recent, func(s *search) bool { return bytes.Equal(s.folded, q.folded) }); i >= 0 {
		s = m.recent[i]
		m.recent = slices.Delete(m.recent, i, i+1)
	} else if len(m.recent) == maxRecent {
		m.recent = slices.Delete(m.recent, 0, 1)
	}
	m.recent = append(m.recent, s)
	return s
}

func (s *search) answer(e *entry) *answer {
	a := s.answers[e.run.Key]
	if a == nil {
		a = &answer{}
		s.answers[e.run.Key] = a
	}
	return a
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
func (m *mirror) match(ctx context.Context, s *search, entries []*entry) error {
	if err := m.loadSieves(ctx, entries); err != nil {
		return err
	}
	var open []pursuit
	for _, e := range entries {
		if a := s.answer(e); !a.found && a.cleared < len(e.links) {
			open = append(open, pursuit{e, a})
		}
	}
	verdicts := map[store.PassageID]verdict{}
	for each := 1; len(open) > 0; each *= 2 {
		var ids []store.PassageID
		rest := open[:0]
		for _, p := range open {
			if err := m.advance(ctx, s.query, p, verdicts); err != nil {
				return err
			}
			if p.found || p.cleared == len(p.links) {
				continue
			}
			rest = append(rest, p)
			for i, taken := p.cleared, 0; i < len(p.links) && taken < each; i++ {
				if id := p.links[i].id; s.mayStart(p.entry, i) && verdicts[id] == unknown {
					ids, taken = append(ids, id), taken+1
				}
			}
		}
		if open = rest; len(ids) > 0 {
			if err := m.judge(ctx, s.query, ids, verdicts); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance goes through a run's links until one matches or has to be read.
func (m *mirror) advance(ctx context.Context, q *query, p pursuit, verdicts map[store.PassageID]verdict) error {
	for ; p.cleared < len(p.links); p.cleared++ {
		if !q.mayStart(p.entry, p.cleared) {
			continue
		}
		v := verdicts[p.links[p.cleared].id]
		if p.found = v == holds; v == mayRunOn && p.runsOn(p.cleared) {
			text, _, err := m.joined(ctx, p.entry, p.cleared, q)
			if err != nil {
				return err
			}
			p.found = bytes.Contains(fold(nil, text), q.folded)
		}
		if p.found || v == unknown {
			break
		}
	}
	return nil
}

// judge reads passages, and adds their verdicts.
func (m *mirror) judge(ctx context.Context, q *query, ids []store.PassageID, verdicts map[store.PassageID]verdict) error {
	var mu sync.Mutex
	return m.readFolded(ctx, ids, func(id store.PassageID, folded []byte) {
		v := lacks
		if bytes.Contains(folded, q.folded) {
			v = holds
		} else if q.mayRunOn(folded) {
			v = mayRunOn
		}
		mu.Lock()
		defer mu.Unlock()
		verdicts[id] = v
	})
}

// readFolded calls visit, from several goroutines, with the folded text of each passage.
func (m *mirror) readFolded(ctx context.Context, ids []store.PassageID, visit func(store.PassageID, []byte)) error {
	return fetch(ctx, m.stored.Texts, ids, func() visitor {
		var text, folded []byte
		return func(id store.PassageID, data []byte) (err error) {
			if text, err = expand(text, data); err == nil {
				folded = fold(folded, text)
				visit(id, folded)
			}
			return err
		}
	})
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
	err = m.readFolded(ctx, ids, func(id store.PassageID, folded []byte) {
		o := outcome{q.offsets(folded), q.mayRunOn(folded)}
		mu.Lock()
		defer mu.Unlock()
		outcomes[id] = o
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
