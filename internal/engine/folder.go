package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// A Folder is a run's files around one event. It is zero if they were not recorded.
type Folder struct {
	// Before and After are the snapshots around the event's step. All calls of
	// a round have the round's, and the last event's After is the run's end.
	Before, After run.Hash
	// Editable is the snapshot that fork --file at the event writes into.
	Editable run.Hash
}

// Folder returns the snapshots around an event of the run.
func (v *View) Folder(ctx context.Context, e run.Event) (f Folder, err error) {
	if f.After, err = v.log.SnapshotAfter(ctx, e.Number); f.After.IsZero() {
		return Folder{}, err
	}
	f.Before = f.After
	if !e.Snapshot.IsZero() {
		previous, err := v.log.Last(ctx, e.Number-1, func(other run.Event) bool { return !oneStep(other, e) })
		if err != nil {
			return Folder{}, err
		}
		if f.Before, err = v.log.SnapshotAfter(ctx, previous.Number); err != nil {
			return Folder{}, err
		}
	}
	if e.Number == v.log.Len {
		f.After = cmp.Or(v.Metadata.EndSnapshot, f.After)
	}
	if f.Editable, err = v.log.EditableAt(ctx, e); err != nil {
		return Folder{}, err
	}
	// A detached fork's first event has nothing before it.
	f.Before = cmp.Or(f.Before, e.Snapshot)
	f.Editable = cmp.Or(f.Editable, f.Before)
	return f, nil
}

// oneStep reports whether two events in a row are calls of which only their
// joint effect on the files is known. One recorded at its source has its own.
func oneStep(first, second run.Event) bool {
	return first.Tool != nil && second.Tool != nil && first.Snapshot == second.Snapshot && !first.Tool.AtSource && !second.Tool.AtSource
}

// FileChanges returns, by number, the files that had changed at each event since
// the one before; and under 0, those that changed after the last. What a round
// of tool calls changed stands at its last event.
func (e *Engine) FileChanges(ctx context.Context, r Run) (map[int][]snapshot.Change, error) {
	changes := map[int][]snapshot.Change{}
	previous := r.Metadata.StartSnapshot
	step := func(number int, tree run.Hash) (err error) {
		if tree.IsZero() || tree == previous {
			return nil
		}
		if !previous.IsZero() {
			changes[number], err = e.Changes(ctx, previous, tree)
		}
		previous = tree
		return err
	}
	for i, event := range r.Events {
		if i+1 < len(r.Events) && oneStep(event, r.Events[i+1]) {
			continue
		}
		if err := step(event.Number, event.Snapshot); err != nil {
			return nil, err
		}
	}
	return changes, step(0, r.Metadata.EndSnapshot)
}

// Changes lists the paths that differ between two snapshots, sorted.
func (e *Engine) Changes(ctx context.Context, from, to run.Hash) ([]snapshot.Change, error) {
	return snapshot.Diff(ctx, e.views.reader, from, to)
}

// Entry returns what a snapshot has at a path with forward slashes. The empty
// path is the folder itself. Links are not followed.
func (e *Engine) Entry(ctx context.Context, root run.Hash, path string) (run.Entry, error) {
	entry, err := snapshot.Lookup(ctx, e.views.reader, root, path)
	if err != nil {
		return run.Entry{}, fmt.Errorf("find %q: %w", path, err)
	}
	if entry == nil {
		return run.Entry{}, notFoundError{fmt.Errorf("the snapshot has no file or folder %q", path)}
	}
	return *entry, nil
}

// Tree lists a folder's entry.
func (e *Engine) Tree(ctx context.Context, folder run.Entry) (run.Tree, error) {
	if folder.Kind != run.KindDir {
		return nil, fmt.Errorf("list %q: it is not a folder", folder.Name)
	}
	return e.views.reader.Tree(ctx, folder.Parts[0])
}

// ReadFile returns the content of a file's entry.
func (e *Engine) ReadFile(ctx context.Context, file run.Entry) ([]byte, error) {
	return snapshot.ReadFile(ctx, e.views.reader, file)
}
