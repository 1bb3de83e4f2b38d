//go:build unix

package console

import (
	"bytes"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminalOf returns stream if it is a terminal, or else nil.
func terminalOf(stream any) *os.File {
	file, ok := stream.(*os.File)
	if ok && file != nil {
		withFD(file, func(fd int) { ok = term.IsTerminal(fd) })
	}
	if !ok {
		return nil
	}
	return file
}

// inForeground reports whether this process may use a terminal without being stopped.
func inForeground(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err != nil || group == 0 || group == syscall.Getpgrp()
}

// A keyboard is the user's terminal, as a source of keys.
type keyboard struct {
	fd    int           // -1 if there is none
	saved *unix.Termios // its own settings, while Retake has it in raw mode
}

// acquire puts the terminal in raw mode, unless Retake is a background job.
// Output processing stays on, for whoever else prints there.
func (k *keyboard) acquire() {
	if k.fd < 0 || !inForeground(k.fd) {
		return
	}
	if k.saved == nil {
		saved, err := unix.IoctlGetTermios(k.fd, ioctlGetTermios)
		if err != nil {
			return
		}
		k.saved = saved
	}
	raw := *k.saved
	raw.Iflag &^= unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	_ = unix.IoctlSetTermios(k.fd, ioctlSetTermios, &raw) // If it has hung up, the next read says so.
}

// release gives the terminal its own settings back.
func (k *keyboard) release() {
	if k.saved != nil && inForeground(k.fd) {
		_ = unix.IoctlSetTermios(k.fd, ioctlSetTermios, k.saved)
	}
	k.saved = nil
}

// display writes a pseudo-terminal's output to w, which may be a terminal that
// would add a carriage return of its own to each line feed.
func display(w io.Writer, b []byte) {
	var settings *unix.Termios
	file, isFile := w.(*os.File)
	if isFile && bytes.IndexByte(b, '\n') >= 0 {
		withFD(file, func(fd int) { settings, _ = unix.IoctlGetTermios(fd, ioctlGetTermios) })
	}
	const addsReturn = unix.OPOST | unix.ONLCR
	if settings != nil && settings.Oflag&addsReturn == addsReturn {
		fd := int(file.Fd())
		if bytes.Count(b, []byte("\n")) == bytes.Count(b, []byte("\r\n")) {
			b = bytes.ReplaceAll(b, []byte("\r\n"), []byte("\n"))
		} else if inForeground(fd) {
			plain := *settings
			plain.Oflag &^= unix.OPOST
			_ = unix.IoctlSetTermios(fd, ioctlSetTermios, &plain)
			defer func() { _ = unix.IoctlSetTermios(fd, ioctlSetTermios, settings) }()
		}
	}
	_, _ = w.Write(b) // Output that nobody can see must not block the command.
}
