// Package search finds text in a store's runs: any substring, in any case, exactly.
//
// A run's text is packed into passages of a few kilobytes, and each passage has
// a sieve that tells most of what it cannot hold. Both are derived on demand and
// kept in a [store.Index]. A search goes through the sieves in memory and looks
// only at the passages that pass, up to a run's first match.
//
// The index is only a means. Where it cannot be written, or a run is damaged, a
// search reads the runs themselves.
package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/store"
)

// retryAfter is how long an index that could not be opened or written is left alone.
const retryAfter = 30 * time.Second

var (
	errUnreadable = fmt.Errorf("%w: it is damaged, or of another version", store.ErrBadIndex)
	errForeign    = fmt.Errorf("%w: it describes other runs", store.ErrBadIndex)
)

// An Index searches one store. It is safe for concurrent use.
type Index struct {
	store   *store.Store
	catalog *store.Catalog

	// turn holds a token while text is being indexed, and guards filler. It is taken before mu.
	turn   chan struct{}
	filler filler

	mu sync.Mutex
	mirror
	// trouble is why nothing is indexed until retry, if that is so.
	trouble error
	retry   time.Time
}

// A mirror is what a process remembers of the stored index.
type mirror struct {
	// stored is nil if it is not open, and seq is that of the last part read from it.
	stored store.Index
	seq    int64
	// littered is set if it may hold parts of runs that are gone.
	littered bool

	roll *store.Roll
	// order has an entry for each run of roll, and entries the same by key.
	order    []*entry
	entries  map[store.RunKey]*entry
	passages map[store.PassageID]*passage
	// recent has the latest searches, the last one last.
	recent   []search
	searches int
	// held adds up the passages' folded texts.
	held int64
}

// An entry is what the index has of one run.
type entry struct {
	run *store.Summary
	// roll is the latest that had the run.
	roll *store.Roll
	// label is the run's label, folded.
	label []byte

	// indexed counts the events that links cover, and tip marks the last of them.
	indexed int
	tip     uint64
	links   []link
	// sifted counts the links whose sieves are loaded, and warmed those whose texts Step has read.
	sifted, warmed int
	// answers has one for each recent search.
	answers [maxRecent]answer
	// damaged is set once the next event has proved unreadable.
	damaged bool
}

// A link is a passage in its place.
type link struct {
	*passage
	place
}

type passage struct {
	id   store.PassageID
	uses int
	// sieve and folded, which is its text, are nil unless they are in memory.
	sieve  sieve
	folded []byte
	// judged is the serial of the last search to look at its text, and in the low byte its verdict.
	judged atomic.Int64
}

// New returns the Index of a store. It reads nothing yet.
func New(s *store.Store, catalog *store.Catalog) *Index {
	return &Index{store: s, catalog: catalog, turn: make(chan struct{}, 1)}
}

// Close lets go of the stored index.
func (x *Index) Close() (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.stored != nil {
		err = x.stored.Close()
	}
	x.mirror = mirror{}
	return err
}

// A missingError says that the index lacks a passage. Its run has just been
// removed, or the index is damaged.
type missingError struct{ id store.PassageID }

func (e missingError) Error() string { return fmt.Sprintf("the search index lacks passage %d", e.id) }

// A catalogError is a failure of the store itself, which no new index would cure.
type catalogError struct{ error }

// with calls do with mu held and the mirror up to date. If that fails it mends
// the index, or does without it, and calls do again.
func (x *Index) with(ctx context.Context, do func() error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	missed := map[missingError]bool{}
	for renewed := false; ; {
		err := x.update(ctx)
		if err == nil {
			err = do()
		}
		lack, missing := errors.AsType[missingError](err)
		switch failure, fatal := errors.AsType[catalogError](err); {
		case err == nil || ctx.Err() != nil:
			return ctx.Err()
		case fatal:
			return failure.error
		case x.stored == nil:
			return err
		case missing && !missed[lack]: // the next update tells whether its run is gone
			missed[lack] = true
		case (missing || errors.Is(err, store.ErrBadIndex)) && !renewed:
			x.discard(ctx)
			renewed = true
		default:
			_ = x.stored.Close() // it has failed already
			x.mirror = mirror{}
			x.suspend(err)
		}
	}
}

// discard deletes the stored index, so that the next update makes another.
func (x *Index) discard(ctx context.Context) {
	if err := x.stored.Discard(ctx); err != nil {
		x.suspend(err)
	}
	x.mirror = mirror{}
}

func (x *Index) suspend(cause error) { x.trouble, x.retry = cause, time.Now().Add(retryAfter) }

// update reads what has changed in the store and in its index.
func (x *Index) update(ctx context.Context) error {
	if x.trouble != nil && time.Now().After(x.retry) {
		x.trouble = nil
	}
	if x.stored == nil && x.trouble == nil {
		stored, err := x.store.Index(ctx)
		if err == nil {
			x.mirror = mirror{stored: stored}
		} else if ctx.Err() == nil {
			x.suspend(err)
		}
	}
	// The parts are read first, so that none is newer than the roll.
	var parts []store.Part
	if x.stored != nil {
		var err error
		if parts, err = x.stored.Parts(ctx, x.seq); err != nil {
			return err
		}
	}
	roll, err := x.catalog.Roll(ctx)
	if err != nil {
		return catalogError{err}
	}
	x.follow(roll)
	for _, part := range parts {
		if e := x.entries[part.Run]; e == nil {
			x.littered = true
		} else if err := x.extend(e, part); err != nil {
			return err
		}
		x.seq = part.Seq
	}
	return nil
}

// follow gives each run of roll an entry, and drops the others.
func (m *mirror) follow(roll *store.Roll) {
	if m.roll == roll {
		return
	}
	if m.roll == nil {
		m.entries, m.passages = make(map[store.RunKey]*entry, len(roll.Runs)), map[store.PassageID]*passage{}
	}
	before := m.order
	m.roll, m.order = roll, make([]*entry, len(roll.Runs))
	for i, r := range roll.Runs {
		e := m.entries[r.Key]
		if e == nil {
			e = &entry{}
			m.entries[r.Key] = e
		}
		if e.run != r {
			e.run, e.label = r, fold(nil, label(&r.Metadata))
		}
		m.order[i], e.roll = e, roll
	}
	for _, e := range before {
		if e.roll == roll {
			continue
		}
		delete(m.entries, e.run.Key)
		m.littered = m.littered || e.indexed > 0
		for _, l := range e.links {
			if l.uses--; l.uses == 0 {
				delete(m.passages, l.id)
				m.held -= int64(len(l.folded))
			}
		}
	}
}

// extend adds a run's next part to its entry.
func (m *mirror) extend(e *entry, part store.Part) error {
	h, err := decodeHeader(part.Data)
	switch {
	case err != nil || part.From != e.indexed || len(h.places) != len(part.Passages):
		return errUnreadable
	case !h.describes(e.run, part.To):
		return errForeign
	}
	e.indexed, e.tip, e.links = part.To, h.tip, slices.Grow(e.links, len(h.places))
	for i, id := range part.Passages {
		p := m.passages[id]
		if p == nil {
			p = &passage{id: id}
			m.passages[id] = p
		}
		p.uses++
		e.links = append(e.links, link{p, h.places[i]})
	}
	return nil
}

// loadSieves reads the sieves that some entries lack.
func (m *mirror) loadSieves(ctx context.Context, entries []*entry) error {
	var ids []store.PassageID
	for _, e := range entries {
		for _, l := range e.links[e.sifted:] {
			if l.sieve == nil {
				ids = append(ids, l.id)
			}
		}
	}
	if len(ids) > 0 {
		err := fetch(ctx, m.stored.Sieves, ids, func() visitor {
			return func(id store.PassageID, data []byte) error {
				if len(data) == 0 {
					return errUnreadable
				}
				m.passages[id].sieve = bytes.Clone(data)
				return nil
			}
		})
		if err != nil {
			return err
		}
	}
	for _, e := range entries {
		e.sifted = len(e.links)
	}
	return nil
}
