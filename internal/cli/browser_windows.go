package cli

import "syscall"

// detached keeps the Ctrl-C that stops the server from closing the browser.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
