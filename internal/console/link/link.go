//go:build unix

// Package link joins Retake to a second process of its own by a socket that
// can carry open files.
package link

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"
)

// maxFiles is the most that Linux passes in one message.
const maxFiles = 253

// Pair returns this process's end of a new link, and the end to hand to a child.
func Pair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	far := os.NewFile(uintptr(fds[1]), "link")
	near, err := Adopt(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

// Adopt takes over the end of a link that is open as descriptor fd.
func Adopt(fd int) (*net.UnixConn, error) {
	f := os.NewFile(uintptr(fd), "link")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("descriptor %d is not a Unix socket", fd), conn.Close())
	}
	return unixConn, nil
}

// Send passes copies of open files to the other end.
func Send(conn *net.UnixConn, files ...*os.File) error {
	fds := make([]int, len(files))
	for i, f := range files {
		fds[i] = int(f.Fd())
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	runtime.KeepAlive(files)
	return err
}

// Receive returns the n files of one Send. Children do not inherit them.
func Receive(conn *net.UnixConn, n int) ([]*os.File, error) {
	control := make([]byte, syscall.CmsgSpace(4*maxFiles))
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil {
		return nil, err
	}
	var files []*os.File
	for _, m := range messages {
		fds, _ := syscall.ParseUnixRights(&m) // Any other kind of message holds no files.
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed file"))
		}
	}
	if len(files) != n {
		Close(files)
		return nil, fmt.Errorf("received %d open files, want %d", len(files), n)
	}
	return files, nil
}

// Close closes files that were only held to be passed on.
func Close(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
