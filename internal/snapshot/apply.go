package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
)

// Apply writes changes, in any order, over whatever the folder holds, and makes
// the folders that they need. A folder is removed only if it is empty by then.
// Changes to [Options.Exclude] are passed over. If any path is unsafe to write,
// nothing is written.
func (f *Folder) Apply(ctx context.Context, src Source, changes []Change) error {
	if err := f.lock(ctx); err != nil {
		return fmt.Errorf("apply changes: %w", err)
	}
	defer f.unlock()
	if err := f.apply(ctx, src, changes); err != nil {
		return fmt.Errorf("apply changes: %w", err)
	}
	return nil
}

// A step is a change that is safe to make.
type step struct {
	Change
	folder []string
	name   string
}

// plan checks changes and sorts them, which puts a folder before what it holds.
func (f *Folder) plan(changes []Change) ([]step, error) {
	steps := make([]step, 0, len(changes))
	var total extent
	for _, c := range changes {
		names, err := splitPath(c.Path)
		if err == nil && c.New != nil {
			total.add(extentOf(c.New))
			err = checkEntry(names[len(names)-1], c.New)
		}
		if err != nil {
			return nil, fmt.Errorf("refuse to write %.300q: %w", c.Path, err)
		}
		if !f.excluded.cover(names) {
			steps = append(steps, step{c, names[:len(names)-1], names[len(names)-1]})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return strings.Compare(a.Path, b.Path) })
	return steps, total.within(maxExtent())
}

func checkEntry(name string, e *run.Entry) error {
	switch {
	case protectedName(name, isDir(e)):
		return errors.New("no snapshot holds .env files")
	case e.Kind != run.KindFile && e.Kind != run.KindDir && e.Kind != run.KindLink:
		return errors.New("not a file, folder or link")
	case e.Size > MaxFileSize:
		return errFileSize
	}
	return nil
}

func (f *Folder) apply(ctx context.Context, src Source, changes []Change) (err error) {
	steps, err := f.plan(changes)
	if err != nil {
		return err
	}
	c := f.newCursor()
	defer func() { err = errors.Join(err, c.close()) }()
	each := func(verb string, order func(func(int, step) bool), do func(step) error) error {
		for _, s := range order {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := do(s); err != nil {
				return fmt.Errorf("%s %q: %w", verb, s.Path, bare(err))
			}
		}
		return nil
	}
	// Removals go first, since README may be giving way to readme on a file
	// system that takes them for one name.
	if err := each("remove", slices.Backward(steps), func(s step) error { return s.remove(c) }); err != nil {
		return err
	}
	if err := each("write", slices.All(steps), func(s step) error { return s.write(ctx, c, src) }); err != nil {
		return err
	}
	return each("set the mode of", slices.Backward(steps), func(s step) error { return s.setMode(c) })
}

func (s step) remove(c *cursor) error {
	if s.New != nil || s.Old == nil {
		return nil
	}
	if err := c.enter(s.folder, findFolders); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return c.remove(s.name)
}

func (s step) write(ctx context.Context, c *cursor, src Source) error {
	switch {
	case s.New == nil:
		return nil
	case isDir(s.New):
		return c.enter(child(s.folder, s.name), forceFolders)
	}
	if err := c.enter(s.folder, forceFolders); err != nil {
		return err
	}
	if s.New.Kind == run.KindLink {
		return c.link(s.name, s.New.Target)
	}
	return c.file(s.name, s.New.Mode.Perm(), func(w io.Writer) error { return copyFile(ctx, w, src, s.New) })
}

func (s step) setMode(c *cursor) error {
	if !isDir(s.New) {
		return nil
	}
	if err := c.enter(child(s.folder, s.name), findFolders); err != nil {
		return err
	}
	c.leaveWith(s.New.Mode.Perm())
	return c.leave()
}

// newFileMode is fixed, so that an edit gives one snapshot under any umask.
const newFileMode = 0o644

// WriteFile gives the file at a slash path new content, and makes its folders.
// An existing file keeps its mode, and a link is replaced. The path may not
// leave the folder, lead through a link, or lie in .git or [Options.Exclude].
func (f *Folder) WriteFile(path string, data []byte) error {
	if err := f.writeFile(path, data); err != nil {
		return fmt.Errorf("write %q: %w", path, err)
	}
	return nil
}

func (f *Folder) writeFile(p string, data []byte) (err error) {
	names, err := splitPath(path.Clean(p))
	if err != nil {
		return err
	}
	if f.excluded.cover(names) {
		return errors.New("the path is excluded from snapshots")
	}
	if err := f.lock(context.Background()); err != nil {
		return err
	}
	defer f.unlock()
	c := f.newCursor()
	defer func() { err = errors.Join(bare(err), c.close()) }()
	folder, name := names[:len(names)-1], names[len(names)-1]
	if err := c.enter(folder, makeFolders); err != nil {
		return err
	}
	mode := fs.FileMode(newFileMode)
	switch info, err := c.lstat(name); {
	case err != nil:
		return err
	case info != nil && info.IsDir():
		return errors.New("it is a folder")
	case info != nil && info.Mode().IsRegular():
		mode = info.Mode().Perm()
	}
	return c.file(name, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
