package session

import (
	"cmp"
	"context"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/store"
)

// scenery is a throw-away folder that is kept in step with a run as it is played.
type scenery struct {
	base   run.Metadata
	source *store.Reader
	folder *snapshot.Folder
}

func (s *scenery) setFolder(ctx context.Context, e run.AppliedEdit) (err error) {
	switch {
	case e.Snapshot.IsZero():
	case e.Since.IsZero():
		err = s.folder.Restore(ctx, s.source, e.Snapshot)
	default:
		err = s.follow(ctx, e.Since, e.Snapshot)
	}
	for _, f := range e.Files {
		if err == nil {
			err = s.folder.WriteFile(f.Path, f.Content)
		}
	}
	return err
}

// follow makes the changes between two snapshots in the folder. The zero from is
// the start of the run in which the first events were recorded.
func (s *scenery) follow(ctx context.Context, from, to run.Hash) error {
	if from.IsZero() && len(s.base.Edits) > 0 {
		from = s.base.Edits[0].Since
	}
	changes, err := snapshot.Diff(ctx, s.source, cmp.Or(from, s.base.StartSnapshot), to)
	if err != nil {
		return err
	}
	return s.folder.Apply(ctx, s.source, changes)
}
