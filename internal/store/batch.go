package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/retake/retake/internal/run"
)

// A Batch is the runs of one Import. It is not safe for concurrent use.
type Batch struct {
	create  func(run.Metadata) (*Writer, error)
	writers []*Writer
}

// Add starts a run, as Store.Create does, except that its status is final:
// running becomes interrupted. Closing the Writer is optional, and frees its
// memory early.
func (b *Batch) Add(m run.Metadata) (*Writer, error) {
	if m.Status == run.StatusRunning {
		m.Status = run.StatusInterrupted
	}
	w, err := b.create(m)
	if err == nil {
		b.writers = append(b.writers, w)
	}
	return w, err
}

// Import calls fill, and makes the runs that it adds visible together. If fill
// or anything else fails, none of them is stored. Other writers are not held up
// meanwhile.
func (s *Store) Import(ctx context.Context, fill func(*Batch) error) error {
	lease, err := s.backend.Lease(ctx)
	if err != nil {
		return fmt.Errorf("import: %w", err)
	}
	b := &Batch{create: func(m run.Metadata) (*Writer, error) { return s.create(ctx, lease, m, true) }}
	if err = fill(b); err == nil {
		err = b.finish(ctx)
	}
	if err == nil {
		return lease.Release(ctx, true)
	}
	for _, w := range b.writers {
		w.closed.Store(true)
	}
	// What these two fail to clear away is invisible, and goes with the next GC.
	if lease.Release(context.WithoutCancel(ctx), false) == nil && len(b.writers) > 0 {
		_, _ = s.GC(ctx)
	}
	return err
}

func (b *Batch) finish(ctx context.Context) error {
	for _, w := range b.writers {
		m := w.Metadata()
		needs := slices.Concat(m.Trees(), m.Blobs())
		if len(needs) > 0 {
			if err := w.lease.Commit(ctx, Change{Needs: needs}); err != nil {
				return fmt.Errorf("import run %q: %w", m.ID, err)
			}
		}
		if err := w.Close(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}
