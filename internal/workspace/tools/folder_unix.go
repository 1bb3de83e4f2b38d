//go:build unix

package tools

import (
	"os"

	"golang.org/x/sys/unix"
)

// openFolder opens a resolved folder. It is opened anew from the root's handle,
// since listing that one would cost a system call for each entry.
func (v *view) openFolder(name string) (*os.File, error) {
	f, err := v.root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// readStart fills buffer from the start of an entry of a folder, and is false if
// it cannot. It follows no link, and takes half the system calls of an os.File.
func readStart(folder *os.File, name string, buffer []byte) ([]byte, bool) {
	fd, err := unix.Openat(int(folder.Fd()), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	for size := 0; ; {
		n, err := unix.Read(fd, buffer[size:])
		if err != nil {
			return nil, false
		}
		if size += n; n == 0 || size == len(buffer) {
			return buffer[:size], true
		}
	}
}
