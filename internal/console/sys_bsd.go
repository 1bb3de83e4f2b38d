//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package console

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	ioctlGetTermios = unix.TIOCGETA
	ioctlSetTermios = unix.TIOCSETA
	ioctlUnread     = 0x4004667f // FIONREAD
)

// dieWithParent does nothing: only Linux has such a setting.
func dieWithParent(*syscall.SysProcAttr) {}

func executable() (string, error) { return os.Executable() }

// discardInput empties a terminal's input queue.
func discardInput(fd int) { _ = unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }
