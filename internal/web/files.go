package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
)

type folder struct {
	Path    string   `json:"path"`
	Entries []entry  `json:"entries"`
	Changes []change `json:"changes"`
}

type entry struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Mode   string `json:"mode"`
	Size   int64  `json:"size"`
	Target string `json:"target,omitempty"`
}

func entryOf(e run.Entry) entry {
	kind := map[run.Kind]string{run.KindFile: "file", run.KindDir: "folder", run.KindLink: "link"}[e.Kind]
	return entry{e.Name, kind, fmt.Sprintf("%03o", e.Mode.Perm()), e.Size, e.Target}
}

func entriesOf(tree []run.Entry) []entry {
	entries := make([]entry, len(tree))
	for i, e := range tree {
		entries[i] = entryOf(e)
	}
	return entries
}

type change struct {
	Path   string      `json:"path"`
	Status diff.Status `json:"status"`
}

// entryAt finds a path in the snapshot of an event that ?snapshot= chooses.
func (a *api) entryAt(r *http.Request, v *engine.View, event run.Event, path string) (engine.Folder, run.Entry, error) {
	f, err := v.Folder(r.Context(), event)
	if err != nil {
		return f, run.Entry{}, err
	}
	which := cmp.Or(r.URL.Query().Get("snapshot"), "after")
	root, known := map[string]run.Hash{"before": f.Before, "after": f.After, "editable": f.Editable}[which]
	switch {
	case !known:
		return f, run.Entry{}, badRequest("snapshot is before, after or editable, not %.40q", which)
	case root.IsZero():
		return f, run.Entry{}, failf(http.StatusNotFound, "run %q has no files at event %d", v.Metadata.ID, event.Number)
	}
	found, err := a.engine.Entry(r.Context(), root, path)
	if err == nil && a.options.Withholds(v.Metadata, path, found) {
		return f, run.Entry{}, failf(http.StatusForbidden, "a read-only server with no token shows only the memory that the run read or changed")
	}
	return f, found, err
}

func (a *api) folder(w http.ResponseWriter, r *http.Request, v *engine.View, event run.Event) error {
	path := strings.Trim(r.URL.Query().Get("path"), "/")
	f, dir, err := a.entryAt(r, v, event, path)
	if err != nil {
		return err
	}
	if dir.Kind != run.KindDir {
		return badRequest("%q is not a folder: …/files/PATH gives its bytes", path)
	}
	tree, err := a.engine.Tree(r.Context(), dir)
	if err != nil {
		return err
	}
	changes, err := a.engine.Changes(r.Context(), f.Before, f.After)
	if err != nil {
		return err
	}
	out := folder{Path: path, Entries: entriesOf(a.options.Shown(v.Metadata, path, tree)), Changes: make([]change, len(changes))}
	for i, c := range changes {
		out.Changes[i] = change{c.Path, diff.StatusOf(c)}
	}
	return reply(w, out)
}

// file answers with a file's bytes, or a link's target. It follows no link.
func (a *api) file(w http.ResponseWriter, r *http.Request, v *engine.View, event run.Event) error {
	path := r.PathValue("path")
	_, found, err := a.entryAt(r, v, event, path)
	data := []byte(found.Target)
	switch {
	case err != nil:
	case found.Kind == run.KindDir:
		err = badRequest("%q is a folder: …/files?path=PATH lists it", path)
	case found.Kind == run.KindFile:
		data, err = a.engine.ReadFile(r.Context(), found)
	}
	if err == nil {
		serveBytes(w, r, data)
	}
	return err
}
