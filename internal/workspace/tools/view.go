package tools

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"github.com/retake/retake/internal/workspace"
)

const (
	mountPoint = "/workspace" // where bash sees the workspace
	maxPath    = 1024         // bytes of a path
	maxLinks   = 16           // links that one path may lead through
)

var (
	errOutside = errors.New("it leads outside the workspace")
	errLinks   = errors.New("it leads through too many links")
	errSpecial = errors.New("it is not an ordinary file")
)

// A view is the part of a workspace that tools may see, as an fs.FS. It follows
// links itself, to judge each by where it leads; its root stops what a change
// made meanwhile could let through. Its errors have no real path.
type view struct {
	root   *os.Root
	hidden []string        // memory above the run's sensitivity, sorted
	keys   map[string]bool // the foldKey of each
}

// view returns what is visible now.
func (b *Box) view() *view {
	all := &view{root: b.root}
	hidden, err := b.screen.Hidden(all, b.config.MaxSensitivity)
	if err != nil {
		hidden = []string{workspace.Memory} // what cannot be judged is not shown
	}
	if folder, _, err := all.resolve(workspace.Memory); err == nil && folder != workspace.Memory {
		hidden = []string{workspace.Memory, folder} // behind a link it could be read without its labels
	}
	slices.Sort(hidden)
	v := &view{root: b.root, hidden: slices.Compact(hidden), keys: map[string]bool{}}
	for _, name := range v.hidden {
		v.keys[foldKey(name)] = true
	}
	return v
}

// foldKey is equal for paths that some file system takes for the same.
func foldKey(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// hides reports whether a path that leads through no link is hidden. It does not ask of the path's folders.
func (v *view) hides(name string) bool {
	return workspace.AccessOf(name) == workspace.Hidden || len(v.keys) > 0 && v.keys[foldKey(name)]
}

// cleanPath returns a path that a model gave as a path of the view.
func cleanPath(given string) (string, error) {
	if len(given) > maxPath {
		return "", fmt.Errorf("a path has at most %d bytes, and this one has %d", maxPath, len(given))
	}
	name, inside := relative(path.Clean(filepath.ToSlash(given)))
	if name = path.Clean(name); !inside || name == ".." || strings.HasPrefix(name, "../") {
		return "", fmt.Errorf("%s is outside the workspace; paths are relative to it, as in sources/notes", display(given))
	}
	return name, nil
}

// relative drops the mount point from a path. No other absolute path is inside.
func relative(name string) (rest string, inside bool) {
	if rest, ok := strings.CutPrefix(name+"/", mountPoint+"/"); ok {
		return "./" + rest, true
	}
	return name, !path.IsAbs(name) && filepath.VolumeName(name) == ""
}

// isAlias reports whether the system may take a name for another one.
func isAlias(name string) bool {
	if runtime.GOOS != "windows" {
		return false
	}
	_, after, short := strings.Cut(name, "~")
	return strings.ContainsAny(name, `\:`) || strings.TrimRight(name, ". ") != name ||
		short && after != "" && after[0] >= '0' && after[0] <= '9'
}

// resolve returns where a path really leads, and what is there.
func (v *view) resolve(name string) (string, fs.FileInfo, error) {
	at, rest, links := ".", strings.Split(name, "/"), 0
	var info fs.FileInfo
	for len(rest) > 0 {
		part := rest[0]
		rest = rest[1:]
		next := path.Join(at, part)
		switch {
		case info != nil && !info.IsDir():
			return "", nil, fs.ErrNotExist
		case next == "..":
			return "", nil, errOutside
		case v.hides(next), strings.ContainsRune(part, 0), len(part) > maxName, part != "." && part != ".." && isAlias(part):
			return "", nil, fs.ErrNotExist
		}
		found, err := v.root.Lstat(next)
		if err != nil {
			return "", nil, cause(err)
		}
		if found.Mode()&fs.ModeSymlink == 0 {
			at, info = next, found
			continue
		}
		if links++; links > maxLinks {
			return "", nil, errLinks
		}
		target, err := v.root.Readlink(next)
		if err != nil {
			return "", nil, cause(err)
		}
		target = filepath.ToSlash(target)
		if path.IsAbs(target) {
			at = "."
		}
		target, inside := relative(target)
		if !inside {
			return "", nil, errOutside
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, info, nil
}

// cause returns why an operation on a file failed, without the file's path.
func cause(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ErrNotExist // as for what is hidden
	}
	for inner := errors.Unwrap(err); inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	return err
}

// find resolves a path that a model gave. Its errors are for the model.
func (v *view) find(given string) (string, fs.FileInfo, error) {
	name, err := cleanPath(given)
	if err != nil {
		return "", nil, err
	}
	target, info, err := v.resolve(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil, fmt.Errorf("there is no %s in the workspace; listFiles shows what there is", display(name))
	case err != nil:
		return "", nil, fmt.Errorf("cannot read %s: %w", display(name), err)
	}
	return target, info, nil
}

func (v *view) locate(op, name string) (string, fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return "", nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	target, info, err := v.resolve(name)
	if err != nil {
		return "", nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return target, info, nil
}

// Stat implements fs.StatFS.
func (v *view) Stat(name string) (fs.FileInfo, error) {
	_, info, err := v.locate("stat", name)
	return info, err
}

// Open implements fs.FS. It opens only folders and ordinary files, and never waits.
func (v *view) Open(name string) (fs.File, error) {
	target, info, err := v.locate("open", name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errSpecial}
	}
	f, err := v.root.OpenFile(target, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: cause(err)}
	}
	return &viewFile{v, f, target, info}, nil
}

type viewFile struct {
	view *view
	file *os.File
	path string
	info fs.FileInfo
}

func (f *viewFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *viewFile) Close() error { return f.failed(f.file.Close()) }

func (f *viewFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	return n, f.failed(err)
}

func (f *viewFile) ReadDir(n int) ([]fs.DirEntry, error) {
	for {
		entries, err := f.file.ReadDir(n)
		if entries = f.view.visible(f.path, entries); n <= 0 || len(entries) > 0 || err != nil {
			return entries, f.failed(err)
		}
	}
}

func (f *viewFile) failed(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &fs.PathError{Op: "read", Path: f.path, Err: cause(err)}
}

// visible drops what is hidden from the entries of a folder.
func (v *view) visible(folder string, entries []fs.DirEntry) []fs.DirEntry {
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return v.hides(join(folder, e.Name())) })
}

// join is path.Join for a clean folder and a plain name.
func join(folder, name string) string {
	if folder == "." {
		return name
	}
	return folder + "/" + name
}
