package search

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/store"
)

const (
	// maxFetchers bounds the goroutines that read passages for one search, and
	// minShare is the fewest passages that are worth one.
	maxFetchers = 4
	minShare    = 128
)

type (
	visitor = func(store.PassageID, []byte) error
	// A source is the Sieves or the Texts of a store.Index.
	source = func(context.Context, []store.PassageID, visitor) error
)

// fetch visits each of some passages once, on several goroutines with a visitor
// each. It reorders ids. Its error is a missingError if a passage is not stored.
func fetch(ctx context.Context, from source, ids []store.PassageID, newVisitor func() visitor) error {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	fetchers := min(runtime.GOMAXPROCS(0), maxFetchers)
	shares := slices.Collect(slices.Chunk(ids, max(len(ids)/fetchers+1, minShare)))
	found := make([][]store.PassageID, len(shares))
	var group errgroup.Group
	for i, share := range shares {
		visit := newVisitor()
		group.Go(func() error {
			return from(ctx, share, func(id store.PassageID, data []byte) error {
				found[i] = append(found[i], id)
				return visit(id, data)
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	all := slices.Concat(found...)
	slices.Sort(all)
	for i, id := range ids {
		if i == len(all) || all[i] != id {
			return missingError{id}
		}
	}
	return nil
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
