package page

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/memory"
)

// ErrWithheld refuses the public what would show all of a workspace's memory.
var ErrWithheld = errors.New("a workspace run's snapshots hold memory of every sensitivity, so a read-only server" +
	" with no token gives no archive of one, and compares one only with its base")

// MostSensitive returns the highest sensitivity of memory that a workspace's pages show.
func (o Options) MostSensitive() memory.Sensitivity {
	if o.Public {
		return memory.DefaultMax
	}
	return memory.Restricted
}

// Withholds reports whether an entry of a run's snapshots is kept from the public:
// it is memory that the run neither read nor changed.
func (o Options) Withholds(m run.Metadata, name string, e run.Entry) bool {
	name = path.Clean("/" + name)[1:]
	w := m.Workspace
	return o.Public && w != nil && e.Kind != run.KindDir && workspace.Within(strings.ToLower(name), workspace.Memory) &&
		!slices.Contains(w.Read, name) && !slices.ContainsFunc(w.Changed, func(c run.FileChange) bool { return c.Path == name })
}

// Shown returns the entries of the folder dir of a run's snapshot, less those that are withheld.
func (o Options) Shown(m run.Metadata, dir string, tree []run.Entry) []run.Entry {
	return slices.DeleteFunc(slices.Clone(tree), func(e run.Entry) bool { return o.Withholds(m, dir+"/"+e.Name, e) })
}

// CheckWhole returns [ErrWithheld] if the whole folder of one of the runs, which may be nil, is not for the public.
func (o Options) CheckWhole(runs ...*engine.View) error {
	if o.Public && slices.ContainsFunc(runs, func(v *engine.View) bool { return v != nil && v.Metadata.Workspace != nil }) {
		return ErrWithheld
	}
	return nil
}

// CheckPair is CheckWhole for two runs that are compared, unless the second is the first's fork.
func (o Options) CheckPair(base, fork *engine.View, with string) error {
	if fork == nil || with == "" || !fork.Metadata.Imported && fork.Metadata.BaseRunID == base.Metadata.ID && base.Metadata.CreatedAt.Before(fork.Metadata.CreatedAt) {
		return nil
	}
	return o.CheckWhole(base, fork)
}
