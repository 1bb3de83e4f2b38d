package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// An Edit is the change that made one compared run a fork of the other.
type Edit struct {
	run.Edit
	// Fork is the id of the run that has the edit, and At the edited event's number.
	Fork string `json:"fork"`
	At   int    `json:"at"`
	// Changes compares each edited file, named by its path, with what the base
	// had there. No event shows this, as every other kind of edit is shown by its row.
	Changes []FieldChange `json:"changes,omitempty"`
}

func (c *Comparison) addEdit(ctx context.Context, src snapshot.Source, a, b Side) error {
	base, fork := a, b
	swapped := b.Metadata.BaseRunID != a.Metadata.ID
	if swapped {
		base, fork = b, a
	}
	m := fork.Metadata
	if m.BaseRunID != base.Metadata.ID || m.Edit == nil {
		return nil
	}
	c.Edit = &Edit{Edit: *m.Edit, Fork: m.ID}
	if m.ForkPoint != nil {
		c.Edit.At = m.ForkPoint.Number
		if e, err := run.Find(base.Events, m.ForkPoint.EventID); c.Edit.At == 0 && err == nil {
			c.Edit.At = e.Number
		}
	}
	// A model call's snapshot shows the folder as the call found it, and a tool
	// call's as the call left it.
	known := c.Edit.At - 1
	if known >= 0 && known < len(base.Events) && base.Events[known].Exchange != nil {
		known++
	}
	for _, f := range m.Edit.Files {
		old, err := readPath(ctx, src, base.snapshotAfter(known), f.Path)
		if err != nil {
			return fmt.Errorf("read %q: %w", f.Path, err)
		}
		before, after := fileText(old), fileText(f.Content)
		if swapped {
			before, after = after, before
		}
		c.Edit.Changes = append(c.Edit.Changes, FieldChange{f.Path, Words(before, after)})
	}
	return nil
}

func fileText(data []byte) string {
	if isBinary(data) {
		return fmt.Sprintf("<binary, %s, #%.8s>", humanize.Bytes(uint64(len(data))), run.Sum(data))
	}
	return string(data)
}

// readPath returns the content at a path in a snapshot, or nothing if there is none.
func readPath(ctx context.Context, src snapshot.Source, root run.Hash, path string) ([]byte, error) {
	if root.IsZero() {
		return nil, nil
	}
	entry := run.Entry{Kind: run.KindDir, Parts: []run.Hash{root}}
	for name := range strings.SplitSeq(path, "/") {
		if entry.Kind != run.KindDir {
			return nil, nil
		}
		blob, err := src.Blob(ctx, entry.Parts[0])
		if err != nil {
			return nil, err
		}
		tree, err := run.DecodeTree(blob)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(tree, func(e run.Entry) bool { return e.Name == name })
		if i < 0 {
			return nil, nil
		}
		entry = tree[i]
	}
	return readEntry(ctx, src, &entry)
}
