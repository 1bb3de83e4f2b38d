package search

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/store"
)

const (
	// maxShares bounds the goroutines of one search, and minShare is the fewest
	// runs or passages that are worth one.
	maxShares, minShare = 4, 128
	// maxHeld bounds the text that stays in memory, where it is searched some ten
	// times as fast as in the stored index.
	maxHeld = 128 << 20
)

type (
	visitor = func(store.PassageID, []byte) error
	// A source is the Sieves or the Texts of a store.Index.
	source = func(context.Context, []store.PassageID, visitor) error
)

// inShares cuts items into shares, and calls do with each at the same time.
func inShares[T any](items []T, do func([]T) error) error {
	if len(items) <= minShare {
		return do(items)
	}
	var group errgroup.Group
	for share := range slices.Chunk(items, max(len(items)/min(runtime.GOMAXPROCS(0), maxShares)+1, minShare)) {
		group.Go(fault.Caught(func() error { return do(share) }))
	}
	return group.Wait()
}

// fetch visits each of some passages once, on several goroutines with a visitor
// each. It reorders ids. Its error is a missingError if a passage is not stored.
func fetch(ctx context.Context, from source, ids []store.PassageID, newVisitor func() visitor) error {
	slices.Sort(ids)
	return inShares(slices.Compact(ids), func(share []store.PassageID) error {
		visit, found := newVisitor(), make([]bool, len(share))
		err := from(ctx, share, func(id store.PassageID, data []byte) error {
			i, asked := slices.BinarySearch(share, id)
			if !asked {
				return errUnreadable
			}
			found[i] = true
			return visit(id, data)
		})
		if i := slices.Index(found, false); err == nil && i >= 0 {
			return missingError{share[i]}
		}
		return err
	})
}

// readFolded calls visit, from several goroutines, once with each passage and its
// folded text. It holds on to the texts for as long as there is room.
func (m *mirror) readFolded(ctx context.Context, ids []store.PassageID, visit func(*passage, []byte)) error {
	if len(ids) == 0 {
		return nil
	}
	var held atomic.Int64
	held.Store(m.held)
	defer func() { m.held = held.Load() }()
	return fetch(ctx, m.stored.Texts, ids, func() visitor {
		var text, folded []byte
		return func(id store.PassageID, data []byte) (err error) {
			if text, err = expand(text, data); err != nil {
				return err
			}
			p := m.passages[id]
			if folded = fold(folded, text); p.folded == nil && held.Load() < maxHeld {
				p.folded = bytes.Clone(folded)
				held.Add(int64(len(folded)))
			}
			visit(p, folded)
			return nil
		}
	})
}

// joined returns the text of an entry's link at i, and after it so much of a cut
// string as a match of q could reach. More says that the string goes on still.
func (m *mirror) joined(ctx context.Context, e *entry, i int, q *query) (text []byte, more bool, err error) {
	// No character is more than three times as long as its folded form.
	reach := 3*len(q.folded) + maxAfter
	if text, err = m.text(ctx, e.links[i]); err != nil {
		return nil, false, err
	}
	for end := len(text) + reach; e.runsOn(i) && len(text) < end; {
		i++
		piece, err := m.text(ctx, e.links[i])
		if err != nil {
			return nil, false, err
		}
		piece = piece[e.links[i].repeats:]
		if stop := slices.IndexFunc(piece, func(c byte) bool { return c >= nextEventMark }); stop >= 0 {
			return append(text, piece[:stop]...), false, nil
		}
		text = append(text, piece...)
	}
	return text, e.runsOn(i), nil
}

func (m *mirror) text(ctx context.Context, l link) (text []byte, err error) {
	err = m.stored.Texts(ctx, []store.PassageID{l.id}, func(_ store.PassageID, data []byte) (err error) {
		if text, err = expand(nil, data); len(text) <= l.repeats {
			return errUnreadable
		}
		return err
	})
	if err == nil && text == nil {
		err = missingError{l.id}
	}
	return text, err
}

// runsOn reports whether the link at i ends within a string.
func (e *entry) runsOn(i int) bool { return i+1 < len(e.links) && e.links[i+1].repeats > 0 }
