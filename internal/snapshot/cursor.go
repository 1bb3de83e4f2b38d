package snapshot

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// A cursor stands in one folder, and makes every change that this package
// makes. An os.Root alone would follow a link that stays inside, as one into
// .git does, so the cursor moves one name at a time and enters only real folders.
type cursor struct {
	excluded exclusions
	path     []string
	// frames holds the top folder, then one for each name in path.
	frames []frame
}

type frame struct {
	root *os.Root
	// mode is the folder's mode now, and final the one to leave it with. They
	// differ while a read-only folder is being written to.
	mode, final fs.FileMode
}

const (
	ownerAll      = 0o700
	ownerList     = 0o500
	newFolderMode = 0o755
)

// A reach says what enter does where a folder is lacking.
type reach int

const (
	findFolders  reach = iota // fail with fs.ErrNotExist
	makeFolders               // make it, if nothing is in the way
	forceFolders              // make it, in place of a file or link
)

func (f *Folder) newCursor() *cursor {
	top := frame{root: f.root}
	// If the folder cannot be examined, the first write says why.
	top.mode = ownerAll
	if info, err := f.root.Stat("."); err == nil {
		top.mode = info.Mode()
	}
	top.final = top.mode
	return &cursor{excluded: f.excluded, frames: []frame{top}}
}

func (c *cursor) here() *frame { return &c.frames[len(c.frames)-1] }

// close gives every folder its final mode.
func (c *cursor) close() error {
	var err error
	for len(c.path) > 0 {
		err = errors.Join(err, bare(c.leave()))
	}
	return errors.Join(err, bare(c.here().chmod(c.here().final)))
}

func (f *frame) chmod(mode fs.FileMode) error {
	if mode == f.mode {
		return nil
	}
	err := f.root.Chmod(".", mode)
	if err == nil {
		f.mode = mode
	}
	return err
}

// enter moves to the folder at path.
func (c *cursor) enter(path []string, how reach) error {
	for len(c.path) > len(path) || !slices.Equal(c.path, path[:len(c.path)]) {
		if err := c.leave(); err != nil {
			return err
		}
	}
	for _, name := range path[len(c.path):] {
		info, err := c.folder(name, how)
		if err != nil {
			return err
		}
		if err := c.push(name, info); err != nil {
			return err
		}
	}
	return nil
}

// folder sees to it that name is a folder.
func (c *cursor) folder(name string, how reach) (fs.FileInfo, error) {
	info, err := c.lstat(name)
	switch {
	case err != nil, info != nil && info.IsDir():
		return info, err
	case how == findFolders:
		return nil, fs.ErrNotExist
	case info != nil && how == makeFolders:
		return nil, fmt.Errorf("%q is a file or link, not a folder", slashed(child(c.path, name)))
	case info != nil:
		if err := c.clear(name, info); err != nil {
			return nil, err
		}
	}
	if err := c.writable().Mkdir(name, newFolderMode); err != nil {
		return nil, err
	}
	return c.here().root.Lstat(name)
}

func (c *cursor) push(name string, info fs.FileInfo) error {
	parent := c.here().root
	next := frame{mode: info.Mode(), final: info.Mode()}
	if next.mode&ownerList != ownerList && parent.Chmod(name, next.mode|ownerAll) == nil {
		next.mode |= ownerAll
	}
	var err error
	if next.root, err = parent.OpenRoot(name); err != nil {
		return err
	}
	opened, err := next.root.Stat(".")
	if err == nil && !os.SameFile(info, opened) {
		err = fmt.Errorf("%q was replaced while it was being opened", slashed(child(c.path, name)))
	}
	if err != nil {
		return errors.Join(err, next.root.Close())
	}
	c.path, c.frames = append(c.path, name), append(c.frames, next)
	return nil
}

// leaveWith sets the permissions that the current folder is left with.
func (c *cursor) leaveWith(perm fs.FileMode) {
	c.here().final = c.here().final&^fs.ModePerm | perm
}

// leave moves up one folder.
func (c *cursor) leave() error {
	f := *c.here()
	c.path, c.frames = c.path[:len(c.path)-1], c.frames[:len(c.frames)-1]
	return errors.Join(f.chmod(f.final), f.root.Close())
}

// writable returns the current folder, lifting a read-only mode until it is left.
func (c *cursor) writable() *os.Root {
	f := c.here()
	// In someone else's folder this fails, and the write may succeed all the same.
	_ = f.chmod(f.mode | ownerAll)
	return f.root
}

// lstat returns nil if nothing has the name.
func (c *cursor) lstat(name string) (fs.FileInfo, error) {
	info, err := c.here().root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

func (c *cursor) protects(name string, info fs.FileInfo) bool {
	return protectedName(name, info.IsDir()) || c.excluded.cover(child(c.path, name))
}

// remove removes a file, a link or an empty folder, unless it is protected.
func (c *cursor) remove(name string) error {
	info, err := c.lstat(name)
	if info == nil || c.protects(name, info) {
		return err
	}
	// ErrExist is how a folder says that it is not empty.
	if err := c.writable().Remove(name); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// clear removes something that is in the way, with all that it holds. If any of
// that is protected, it removes nothing.
func (c *cursor) clear(name string, info fs.FileInfo) error {
	err := c.postorder(name, info, func(name string, info fs.FileInfo) error {
		if c.protects(name, info) {
			return fmt.Errorf("%q is in the way, and no snapshot holds it; move it elsewhere", slashed(child(c.path, name)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.postorder(name, info, func(name string, _ fs.FileInfo) error { return c.writable().Remove(name) })
}

// postorder calls do for everything below name, unless that is protected, and
// then for name, each time from the folder that holds it.
func (c *cursor) postorder(name string, info fs.FileInfo, do func(string, fs.FileInfo) error) error {
	if !info.IsDir() || c.protects(name, info) {
		return do(name, info)
	}
	if err := c.push(name, info); err != nil {
		return err
	}
	entries, err := fs.ReadDir(c.here().root.FS(), ".")
	if err != nil {
		return err
	}
	for _, e := range entries {
		info, err := c.lstat(e.Name())
		if info != nil {
			err = c.postorder(e.Name(), info, do)
		}
		if err != nil {
			return err
		}
	}
	if err := c.leave(); err != nil {
		return err
	}
	return do(name, info)
}

// file puts a new file in the place of name.
func (c *cursor) file(name string, perm fs.FileMode, fill func(io.Writer) error) error {
	return c.replace(name, func(root *os.Root, scratch string) error {
		f, err := root.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Chmod(perm), f.Close())
	})
}

// link puts a new link in the place of name.
func (c *cursor) link(name, target string) error {
	return c.replace(name, func(root *os.Root, scratch string) error { return root.Symlink(target, scratch) })
}

// replace creates something under a scratch name and renames it. So a failure
// leaves the old file whole, and its other hard links keep their content.
func (c *cursor) replace(name string, create func(root *os.Root, scratch string) error) error {
	root, scratch := c.writable(), ".retake-"+rand.Text()
	err := create(root, scratch)
	if err == nil {
		err = c.rename(scratch, name)
	}
	if err != nil {
		_ = root.Remove(scratch)
	}
	return err
}

func (c *cursor) rename(from, to string) error {
	root := c.writable()
	err := root.Rename(from, to)
	if err == nil {
		return nil
	}
	// No rename replaces a folder, nor on Windows a read-only file.
	info, _ := c.lstat(to)
	if info == nil || !info.IsDir() && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := c.clear(to, info); err != nil {
		return err
	}
	return root.Rename(from, to)
}
