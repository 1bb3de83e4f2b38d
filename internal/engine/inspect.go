package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/store"
)

// Request returns the body that an event sent, or nil if it is not an exchange.
func (e *Engine) Request(ctx context.Context, event run.Event) ([]byte, error) {
	if event.Exchange == nil {
		return nil, nil
	}
	body, err := e.store.Reader().Blob(ctx, event.Exchange.Request)
	if err == nil && body == nil {
		body = []byte{}
	}
	return body, err
}

// FileChanges returns, by number, the files that had changed at each event since
// the one before; and under 0, those that changed after the last. What a round
// of tool calls changed stands at its last event.
func (e *Engine) FileChanges(ctx context.Context, r Run) (map[int][]snapshot.Change, error) {
	source, changes := e.store.Reader(), map[int][]snapshot.Change{}
	previous := r.Metadata.StartSnapshot
	step := func(number int, tree run.Hash) (err error) {
		if tree.IsZero() || tree == previous {
			return nil
		}
		if !previous.IsZero() {
			changes[number], err = snapshot.Diff(ctx, source, previous, tree)
		}
		previous = tree
		return err
	}
	for i, event := range r.Events {
		if next := i + 1; event.Tool != nil && next < len(r.Events) && r.Events[next].Tool != nil && r.Events[next].Snapshot == event.Snapshot {
			continue
		}
		if err := step(event.Number, event.Snapshot); err != nil {
			return nil, err
		}
	}
	return changes, step(0, r.Metadata.EndSnapshot)
}

// Compare says how run b differs from run a. If b is empty, a is a fork, and is
// compared with its base.
func (e *Engine) Compare(ctx context.Context, a, b string) (*diff.Comparison, error) {
	first, err := e.Load(ctx, a)
	if err != nil {
		return nil, err
	}
	var second Run
	if b == "" {
		second = first
		first, err = e.baseOf(ctx, second.Metadata)
	} else {
		second, err = e.Load(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	return diff.Runs(ctx, e.store.Reader(), diff.Side(first), diff.Side(second))
}

func (e *Engine) baseOf(ctx context.Context, fork run.Metadata) (Run, error) {
	if fork.BaseRunID == "" {
		return Run{}, fmt.Errorf("run %q is not a fork, so it has no base to compare with: retake diff %[1]s OTHER", fork.ID)
	}
	m, err := e.store.Run(ctx, fork.BaseRunID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Run{}, err
	}
	base := Run{Metadata: m}
	if err == nil {
		if base.Events, err = e.store.Events(ctx, m.ID); err != nil {
			return Run{}, err
		}
		if fork.ForkPoint == nil {
			return base, nil
		}
		// A removed base's name may since have been given to another run.
		if _, err := base.Event(fork.ForkPoint.EventID); err == nil {
			return base, nil
		}
	}
	return Run{}, fmt.Errorf("the base of run %q, %q, is no longer in the store: retake diff OTHER %[1]s compares it with another run", fork.ID, fork.BaseRunID)
}

// Patch writes the files that differ in a comparison, for git apply.
func (e *Engine) Patch(ctx context.Context, w io.Writer, c *diff.Comparison) error {
	return diff.Patch(ctx, w, e.store.Reader(), c)
}

// Checkout writes a run's folder into dir, which must be new or empty. at is an
// event, or "start", or empty for the end.
func (e *Engine) Checkout(ctx context.Context, ref, at, dir string) (run.Metadata, error) {
	r, err := e.Load(ctx, ref)
	if err != nil {
		return r.Metadata, err
	}
	tree, err := r.snapshotAt(at)
	if err != nil {
		return r.Metadata, err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return r.Metadata, fmt.Errorf("%s is not empty: name a new folder", dir)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return r.Metadata, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return r.Metadata, err
	}
	folder, err := snapshot.Open(dir, snapshot.Options{})
	if err != nil {
		return r.Metadata, err
	}
	defer folder.Close()
	return r.Metadata, folder.Restore(ctx, e.store.Reader(), tree)
}

func (r Run) snapshotAt(at string) (run.Hash, error) {
	m := r.Metadata
	if m.StartSnapshot.IsZero() {
		return run.Hash{}, fmt.Errorf("run %q was recorded without files", m.ID)
	}
	upTo := len(r.Events)
	switch at {
	case "start", "0":
		upTo = 0
	case "", "end":
		if !m.EndSnapshot.IsZero() {
			return m.EndSnapshot, nil
		}
	default:
		event, err := r.Event(at)
		if err != nil {
			return run.Hash{}, err
		}
		if event.Snapshot.IsZero() {
			return run.Hash{}, fmt.Errorf("event %d of run %q has no snapshot", event.Number, m.ID)
		}
		return event.Snapshot, nil
	}
	for ; upTo > 0; upTo-- { // a run that never ended has its last event's
		if tree := r.Events[upTo-1].Snapshot; !tree.IsZero() {
			return tree, nil
		}
	}
	return m.StartSnapshot, nil
}
