//go:build unix

package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxDrain is how much output is still relayed once the command has ended. It
// is more than a pipe or a terminal holds, and stops a chatty grandchild.
const maxDrain = 1 << 20

// streams are a command's stdin, stdout and stderr, and whatever serves them.
type streams struct {
	files   [3]*os.File
	pty     *ptySession
	cleanup []func()
}

func attach(cmd Command) (*streams, error) {
	s := new(streams)
	if err := s.open(cmd); err != nil {
		s.finish()
		return nil, err
	}
	return s, nil
}

func (s *streams) open(cmd Command) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, func() { _ = null.Close() })
	s.files = [3]*os.File{null, null, null}

	l := terminalFor(cmd)
	switch {
	case l != nil:
		if s.pty, err = startPTY(cmd, *l); err != nil {
			return err
		}
		s.files[0], s.cleanup = s.pty.slave, append(s.cleanup, s.pty.finish)
	case needsFeed(cmd):
		f, err := startFeed(cmd)
		if err != nil {
			return err
		}
		s.files[0], s.cleanup = f.r, append(s.cleanup, f.finish)
	default:
		if device, ok := cmd.Stdin.(*os.File); ok {
			s.files[0] = device
		}
	}

	onPTY := [3]bool{1: l != nil && l.stdout, 2: l != nil && l.stderr}
	for i, w := range []io.Writer{1: cmd.Stdout, 2: cmd.Stderr} {
		file, isFile := w.(*os.File)
		switch {
		case onPTY[i]:
			s.files[i] = s.pty.slave
		case w == nil:
		case isFile && (l == nil || terminalOf(w) == nil):
			s.files[i] = file
		case i == 2 && !onPTY[1] && reflect.ValueOf(w).Comparable() && w == cmd.Stdout:
			s.files[2] = s.files[1]
		default:
			if s.files[i], err = s.pipeTo(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// terminalFor returns the terminal that cmd is to run on, or nil.
func terminalFor(cmd Command) *layout {
	if cmd.Replay != nil {
		_, l := cmd.Replay.script()
		return l
	}
	if terminalOf(cmd.Stdin) == nil {
		return nil
	}
	return &layout{stdout: terminalOf(cmd.Stdout) != nil, stderr: terminalOf(cmd.Stderr) != nil}
}

// pipeTo returns a pipe whose contents go to dst until finish.
func (s *streams) pipeTo(dst io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for output: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer r.Close()
		if _, err := io.Copy(dst, struct{ io.Reader }{r}); errors.Is(err, os.ErrDeadlineExceeded) {
			_ = r.SetReadDeadline(time.Time{})
			_, _ = io.CopyN(dst, r, unreadInPipe(r))
		}
	}()
	s.cleanup = append(s.cleanup, func() {
		_ = w.Close()
		_ = r.SetReadDeadline(time.Now()) // A grandchild may hold the pipe open for ever.
		<-done
	})
	return w, nil
}

// finish relays the last of the output and lets go of everything.
func (s *streams) finish() {
	for _, f := range slices.Backward(s.cleanup) {
		f()
	}
}

// withFD calls f with a file's descriptor, leaving its blocking mode alone.
func withFD(file *os.File, f func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) }) // It fails only for a closed file.
	}
}

func unreadInPipe(r *os.File) int64 {
	var n int
	withFD(r, func(fd int) { n, _ = unix.IoctlGetInt(fd, ioctlUnread) })
	return int64(n)
}

// writeCounted writes data to a pipe. Each piece goes in and is added to count
// under one hold of mu, so that nothing can have been read and not be counted.
func writeCounted(w *os.File, data []byte, mu *sync.Mutex, count *int64) error {
	raw, err := w.SyscallConn()
	if err != nil {
		return err
	}
	var failed error
	err = raw.Write(func(fd uintptr) (done bool) {
		mu.Lock()
		defer mu.Unlock()
		for len(data) > 0 && failed == nil {
			switch n, err := unix.Write(int(fd), data); { // os.Pipe's end does not block
			case errors.Is(err, unix.EAGAIN):
				return false
			case err == nil:
				data, *count = data[n:], *count+int64(n)
			case !errors.Is(err, unix.EINTR):
				failed = err
			}
		}
		return true
	})
	return errors.Join(err, failed)
}

// interruptPipe ends a blocked write.
func interruptPipe(_, w *os.File) { _ = w.Close() }

// awaitInput waits until r can be read, or reports false once done is closed,
// so that no read is left behind to take input that is meant for another.
func awaitInput(r io.Reader, done <-chan struct{}) bool {
	const pollMS = 100
	for ready := false; ; {
		select {
		case <-done:
			return false
		default:
		}
		file, ok := r.(*os.File)
		if ready || !ok {
			return true
		}
		ready = true // Let the read report a closed file.
		withFD(file, func(fd int) { ready = poll(pollMS, readable(fd))[0] != 0 })
	}
}

func readable(fd int) unix.PollFd { return unix.PollFd{Fd: int32(fd), Events: unix.POLLIN} }

// poll waits up to ms milliseconds, and returns each descriptor's events.
func poll(ms int, fds ...unix.PollFd) []int16 {
	for {
		if _, err := unix.Poll(fds, ms); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	events := make([]int16, len(fds))
	for i, fd := range fds {
		events[i] = fd.Revents
	}
	return events
}
