package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
)

// A Change is one path that differs between two snapshots.
type Change struct {
	// Path is relative to the folder, with forward slashes.
	Path string
	// Old is nil if the path was added, and New if it was removed.
	Old, New *run.Entry
}

// Diff returns the changes that lead from one snapshot to another, sorted by
// the bytes of their paths. It lists every file and link that differs, and a
// folder only if it is added, removed, or changes its mode. A path that changes
// its kind is one Change. The zero hash stands for an empty folder. Subtrees
// that are equal are not read.
func Diff(ctx context.Context, src Source, from, to run.Hash) ([]Change, error) {
	changes, err := newForest(src).diff(ctx, from, to)
	if err != nil {
		return nil, fmt.Errorf("compare snapshots: %w", err)
	}
	return changes, nil
}

func (f *forest) diff(ctx context.Context, from, to run.Hash) ([]Change, error) {
	d := differ{forest: f}
	if err := d.folder(ctx, "", 1, from, to); err != nil {
		return nil, err
	}
	slices.SortFunc(d.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return d.changes, nil
}

type differ struct {
	*forest
	changes []Change
	// sides measures what was visited of each snapshot.
	sides     [2]extent
	pathBytes int
}

func (d *differ) folder(ctx context.Context, prefix string, depth int, from, to run.Hash) error {
	if from == to {
		return nil
	}
	olds, err := d.side(ctx, &d.sides[0], depth, from)
	if err != nil {
		return err
	}
	news, err := d.side(ctx, &d.sides[1], depth, to)
	if err != nil {
		return err
	}
	for len(olds) > 0 || len(news) > 0 {
		var c Change
		switch {
		case len(news) == 0 || len(olds) > 0 && olds[0].Name < news[0].Name:
			c, olds = Change{Path: olds[0].Name, Old: &olds[0]}, olds[1:]
		case len(olds) == 0 || news[0].Name < olds[0].Name:
			c, news = Change{Path: news[0].Name, New: &news[0]}, news[1:]
		default:
			c, olds, news = Change{Path: olds[0].Name, Old: &olds[0], New: &news[0]}, olds[1:], news[1:]
			if sameEntry(c.Old, c.New) {
				continue
			}
		}
		c.Path = prefix + c.Path
		if d.pathBytes += len(c.Path); d.pathBytes > maxPathBytes {
			return fmt.Errorf("%w: more than %s of paths", ErrTooLarge, sizeText(maxPathBytes))
		}
		if !isDir(c.Old) || !isDir(c.New) || c.Old.Mode != c.New.Mode {
			d.changes = append(d.changes, c)
		}
		if isDir(c.Old) || isDir(c.New) {
			if err := d.folder(ctx, c.Path+"/", depth+1, subtree(c.Old), subtree(c.New)); err != nil {
				return err
			}
		}
	}
	return nil
}

// side reads a tree, and counts it against the limits of its snapshot.
func (d *differ) side(ctx context.Context, total *extent, depth int, h run.Hash) (run.Tree, error) {
	tree, err := d.tree(ctx, h)
	if err != nil || len(tree) == 0 {
		return nil, err
	}
	for i := range tree {
		total.add(extentOf(&tree[i]))
	}
	total.add(extent{depth: depth})
	return tree, total.within(maxExtent())
}

func isDir(e *run.Entry) bool { return e != nil && e.Kind == run.KindDir }

// subtree returns the tree of a folder's entry, and zero for anything else.
func subtree(e *run.Entry) run.Hash {
	if !isDir(e) {
		return run.Hash{}
	}
	return e.Parts[0]
}

func sameEntry(a, b *run.Entry) bool {
	return a.Name == b.Name && a.Kind == b.Kind && a.Mode == b.Mode && a.Size == b.Size &&
		a.Target == b.Target && slices.Equal(a.Parts, b.Parts)
}
