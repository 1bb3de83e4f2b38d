package store

import (
	"context"
	"errors"

	"github.com/retake/retake/internal/run"
)

// ErrBadIndex is the cause when an Index is damaged or has been discarded. The
// cure is to discard it and open another.
var ErrBadIndex = errors.New("the search index must be made anew")

// An Index keeps what package search derives from a store's runs, and knows
// nothing of what it means. It may be lost at any time. It is safe for
// concurrent use, also by many processes, and never gives back altered bytes.
type Index interface {
	// Add stores parts, and their passages unless they are stored. It passes over
	// a part whose run is gone, or which does not start where the run's last ended.
	Add(ctx context.Context, parts []NewPart) error
	// Parts returns, in order, the parts whose Seq is above after.
	Parts(ctx context.Context, after int64) ([]Part, error)
	// Sieves and Texts call visit for each of the passages that is stored. Data
	// is good only until visit returns.
	Sieves(ctx context.Context, ids []PassageID, visit func(id PassageID, data []byte) error) error
	Texts(ctx context.Context, ids []PassageID, visit func(id PassageID, data []byte) error) error
	// Prune erases the parts of the runs that are gone, and the passages that no
	// other part has. A backend's Remove and Sweeper do not.
	Prune(ctx context.Context) error
	// Discard closes the index and deletes it, for all who have it open.
	Discard(ctx context.Context) error
	Close() error
}

// A PassageID identifies a passage within an Index. It is never reused.
type PassageID int64

// A Span describes the events of a run after the first From, up to number To.
type Span struct {
	Run      RunKey
	From, To int
	Data     []byte
}

// A Part is a Span as an Index keeps it.
type Part struct {
	Span
	// Seq is above that of every part that came before.
	Seq      int64
	Passages []PassageID
}

// A NewPart is a Span on its way into an Index.
type NewPart struct {
	Span
	Passages []Passage
}

// A Passage is some text, and a sieve that tells what it cannot hold. Runs
// share a passage of the same Hash.
type Passage struct {
	Hash        run.Hash
	Sieve, Text []byte
}

// Index opens the store's search index, making an empty one if need be. The
// caller closes it.
func (s *Store) Index(ctx context.Context) (Index, error) { return s.backend.Index(ctx, true) }

// PruneIndex erases from the search index, if there is one, the text of the runs
// that are gone. An index that cannot be pruned is deleted.
func (s *Store) PruneIndex(ctx context.Context) error {
	index, err := s.backend.Index(ctx, false)
	if index == nil {
		return err
	}
	if index.Prune(ctx) != nil {
		return index.Discard(context.WithoutCancel(ctx))
	}
	return index.Close()
}
