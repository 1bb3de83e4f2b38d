package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/retake/retake/internal/run"
)

// Restore makes the folder equal to a snapshot, writing only what differs.
//
// It removes what the snapshot lacks, except for what is protected or left out
// (see the package comment), be it by the folder's ignore files or by the
// snapshot's own. A folder that holds such things stays.
//
// A snapshot over the limits, or one with a path that is unsafe to write, is
// refused before anything changes. After any other failure each file is whole,
// old or new, or else removed.
func (f *Folder) Restore(ctx context.Context, src Source, root run.Hash) error {
	if err := f.restore(ctx, src, root); err != nil {
		return fmt.Errorf("restore snapshot %.12s: %w", root, err)
	}
	return nil
}

func (f *Folder) restore(ctx context.Context, src Source, root run.Hash) error {
	if err := f.lock(ctx); err != nil {
		return err
	}
	defer f.unlock()
	want := &target{forest: newForest(src), root: root, folders: map[run.Hash]*targetFolder{}, noIgnoreFiles: f.noIgnoreFiles}
	if _, err := want.load(ctx, root, 0); err != nil {
		return err
	}
	// What lies in an unreadable folder shows only once its mode is restored.
	for range MaxDepth {
		now, err := f.look(ctx, f.seen, want, nil)
		if err != nil {
			return err
		}
		want.plant(now)
		changes, err := want.diff(ctx, now.hash, root)
		if err != nil {
			return err
		}
		if err := f.apply(ctx, src, changes); err != nil {
			return err
		}
		if !slices.ContainsFunc(changes, opensFolder) {
			break
		}
	}
	return nil
}

func opensFolder(c Change) bool {
	return isDir(c.Old) && isDir(c.New) && c.Old.Mode&ownerList != ownerList && c.New.Mode&ownerList == ownerList
}

// A target is a snapshot that is being restored.
type target struct {
	*forest
	root          run.Hash
	noIgnoreFiles bool
	folders       map[run.Hash]*targetFolder
	// loaded measures the distinct trees read so far.
	loaded extent
}

type targetFolder struct {
	tree run.Tree
	// patterns holds the folder's own ignore files, in the order of ignoreNames.
	patterns [2][]pattern
	// extent measures everything in and below the folder.
	extent extent
}

// load reads a tree and all below it. Each distinct tree is measured once, so
// a few trees that expand to billions of entries are refused at once.
func (t *target) load(ctx context.Context, h run.Hash, depth int) (*targetFolder, error) {
	if folder := t.folders[h]; folder != nil {
		return folder, nil
	}
	tree, err := t.tree(ctx, h)
	if err != nil {
		return nil, err
	}
	if err := t.count(extent{entries: int64(len(tree)), depth: depth}); err != nil {
		return nil, err
	}
	folder := &targetFolder{tree: tree}
	for i := range tree {
		e := &tree[i]
		x := extentOf(e)
		if isDir(e) {
			sub, err := t.load(ctx, subtree(e), depth+1)
			if err != nil {
				return nil, err
			}
			x.add(sub.extent)
		}
		x.depth++
		folder.extent.add(x)
		if err := folder.extent.within(maxExtent()); err != nil {
			return nil, err
		}
	}
	t.folders[h] = folder
	return folder, t.loadIgnoreFiles(ctx, folder)
}

func (t *target) loadIgnoreFiles(ctx context.Context, folder *targetFolder) error {
	for i, name := range ignoreNames() {
		e := find(folder.tree, name)
		if e == nil || e.Kind != run.KindFile || t.noIgnoreFiles {
			continue
		}
		if err := t.count(extent{ignoreBytes: e.Size}); err != nil {
			return err
		}
		data, err := ReadFile(ctx, t.src, *e)
		if err != nil {
			return err
		}
		folder.patterns[i] = parseIgnore(data)
	}
	return nil
}

func (t *target) count(x extent) error {
	t.loaded.add(x)
	return t.loaded.within(maxExtent())
}
