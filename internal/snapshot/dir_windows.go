package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// A dir is a folder open for reading. Its methods take one name.
type dir struct{ root *os.Root }

// A file is a file open for reading.
type file struct{ *os.File }

func openTop(root *os.Root) (dir, error) { return dir{root}.sub(".") }

func (d dir) sub(name string) (dir, error) {
	root, err := d.root.OpenRoot(name)
	return dir{root}, err
}

func (d dir) close() { _ = d.root.Close() }

// names lists the folder in no order. It stops soon after the first limit names.
func (d dir) names(limit int64) ([]string, error) {
	f, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(int(limit) + 1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

func (d dir) lstat(name string) (stamp, error) {
	info, err := d.root.Lstat(name)
	if err != nil {
		return stamp{}, err
	}
	return stampOf(info), nil
}

func (d dir) readlink(name string) (string, error) {
	target, err := d.root.Readlink(name)
	return filepath.ToSlash(target), err
}

// open opens a regular file. Anything else counts as vanished.
func (d dir) open(name string) (file, stamp, error) {
	f, err := d.root.Open(name)
	if err != nil {
		return file{}, stamp{}, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		file{f}.close()
		return file{}, stamp{}, err
	}
	return file{f}, stampOf(info), nil
}

func (f file) close() { _ = f.Close() }

// stampOf makes do with size and mtime, as git does on Windows.
func stampOf(info fs.FileInfo) stamp {
	mtime := info.ModTime().UnixNano()
	return stamp{size: info.Size(), mtime: mtime, ctime: mtime, mode: info.Mode()}
}

// vanished reports whether err means that a name is gone since it was listed.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, windows.ERROR_DELETE_PENDING)
}

// exhausted reports whether err is the fault of the process and not of a file.
func exhausted(err error) bool {
	return errors.Is(err, windows.ERROR_TOO_MANY_OPEN_FILES) || errors.Is(err, windows.ERROR_NOT_ENOUGH_MEMORY)
}
