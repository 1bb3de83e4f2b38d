package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// exitKilled is what bash reports for a process that got SIGKILL.
	exitKilled = 128 + 9
	// drainTime is how long output is awaited from a process that left its group.
	drainTime  = time.Second
	searchPath = "/usr/local/bin:/usr/bin:/bin"
)

// environment returns all the variables that a command gets. Bash reads the
// file startup before the command.
func environment(path, temp, startup string) []string {
	return []string{
		"PATH=" + path, "HOME=" + temp, "TMPDIR=" + temp, "BASH_ENV=" + startup,
		"USER=agent", "LANG=C.UTF-8", "TZ=UTC", "TERM=dumb",
	}
}

// startupScript closes the descriptors that Retake itself inherited, and sets the
// limit on files, and those in the further options of ulimit.
func startupScript(limits string) []byte {
	return fmt.Appendf(nil, `for fd in /dev/fd/*; do case ${fd##*/} in [3-9] | [0-9][0-9]*) eval "exec ${fd##*/}>&-" ;; esac; done
unset BASH_ENV fd
umask 022
exec </dev/null
ulimit -c 0 -f %d%s
`, MaxFileSize>>10, limits)
}

// execute starts cmd with its output going to out, and calls wait, which must
// wait for it and end what it left running.
func execute(cmd *exec.Cmd, out io.Writer, wait func() error) (exit int, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	cmd.Stdout, cmd.Stderr = w, w
	err = cmd.Start()
	_ = w.Close()
	if err != nil {
		return 0, err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(out, r) // It fails only when r is closed below.
	}()
	err = wait()
	select {
	case <-drained:
	case <-time.After(drainTime):
		_ = r.Close()
		<-drained
	}
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := failed.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return failed.ExitCode(), nil
	}
	return 0, err
}
