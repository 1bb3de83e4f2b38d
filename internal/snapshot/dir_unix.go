//go:build unix

package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A dir is a folder open for reading. Its methods take one name and follow no
// link. They call the kernel directly, as an os.File or FileInfo for each entry
// would cost about as much again as the call.
type dir struct{ fd int }

// A file is a file open for reading.
type file struct{ fd int }

func openTop(root *os.Root) (dir, error) {
	f, err := root.Open(".")
	if err != nil {
		return dir{}, err
	}
	defer f.Close()
	return dir{int(f.Fd())}.sub(".")
}

// restart repeats a call that a signal cut short, as happens on FUSE and NFS.
func restart[T any](call func() (T, error)) (T, error) {
	for {
		if v, err := call(); !errors.Is(err, unix.EINTR) {
			return v, err
		}
	}
}

func (d dir) openat(name string, flags int) (int, error) {
	// O_NONBLOCK is for a FIFO that took the name since it was listed.
	flags |= unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
	return restart(func() (int, error) { return unix.Openat(d.fd, name, flags, 0) })
}

func (d dir) sub(name string) (dir, error) {
	fd, err := d.openat(name, unix.O_DIRECTORY)
	return dir{fd}, err
}

func (d dir) close() { _ = unix.Close(d.fd) }

// names lists the folder, once, in no order. It stops soon after the first limit names.
func (d dir) names(limit int64) ([]string, error) {
	var (
		buf   [8 << 10]byte
		names []string
	)
	for int64(len(names)) <= limit {
		n, err := restart(func() (int, error) { return unix.ReadDirent(d.fd, buf[:]) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	return names, nil
}

func (d dir) lstat(name string) (stamp, error) {
	return restart(func() (stamp, error) {
		var st unix.Stat_t
		err := unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		return stampOf(&st), err
	})
}

func (d dir) readlink(name string) (string, error) {
	for size := 256; ; size *= 4 {
		buf := make([]byte, size)
		n, err := restart(func() (int, error) { return unix.Readlinkat(d.fd, name, buf) })
		switch {
		case errors.Is(err, unix.EINVAL): // no longer a link
			return "", fs.ErrNotExist
		case err != nil:
			return "", err
		case n < size:
			return string(buf[:n]), nil
		}
	}
}

// open opens a regular file. Anything else counts as vanished.
func (d dir) open(name string) (file, stamp, error) {
	fd, err := d.openat(name, 0)
	if err != nil {
		return file{}, stamp{}, err
	}
	s, err := restart(func() (stamp, error) {
		var st unix.Stat_t
		err := unix.Fstat(fd, &st)
		return stampOf(&st), err
	})
	if err == nil && !s.mode.IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		file{fd}.close()
		return file{}, stamp{}, err
	}
	return file{fd}, s, nil
}

func (f file) Read(p []byte) (int, error) {
	n, err := restart(func() (int, error) { return unix.Read(f.fd, p) })
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

func (f file) close() { _ = unix.Close(f.fd) }

func stampOf(st *unix.Stat_t) stamp {
	mode := fs.FileMode(st.Mode).Perm()
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	return stamp{size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano(), inode: st.Ino, mode: mode}
}

// vanished reports whether err means that a name is gone, or has become
// another kind of thing, since it was listed.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// exhausted reports whether err is the fault of the process and not of a file.
func exhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}
