//go:build unix

package console

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// grace is the time between SIGTERM and SIGKILL for a cancelled command.
const grace = 2 * time.Second

// Run runs a command to its end, and returns an error only if it could not be
// started. Meanwhile SIGINT, SIGTERM, SIGHUP and SIGQUIT go to the command and
// do not end this process. Cancelling ctx ends the command's process group, so
// ctx should not be one that those signals cancel, unless Background is set.
func Run(ctx context.Context, cmd Command) (Exit, error) {
	return RunUnder(ctx, nil, cmd)
}

// RunUnder is like [Run], but has the command started by the process that
// calls [Supervise] on the other end of conn, unless conn is nil.
func RunUnder(ctx context.Context, conn *net.UnixConn, cmd Command) (Exit, error) {
	if len(cmd.Args) == 0 {
		return Exit{}, errNoCommand
	}
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	r := runner{cmd: cmd.withDefaults(), signals: make(chan os.Signal, 16)}
	if !cmd.Background {
		notify(r.signals, append(relayed(), syscall.SIGPIPE, syscall.SIGWINCH, syscall.SIGCONT)...)
		defer signal.Stop(r.signals)
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			defer tty.Close()
			r.tty = tty
			notify(r.signals, syscall.SIGTSTP)
		}
	}

	var err error
	if r.streams, err = attach(r.cmd); err != nil {
		return Exit{}, fmt.Errorf("start %q: %w", cmd.Args[0], err)
	}
	defer r.streams.finish()

	j := job{Args: cmd.Args, Env: environment(cmd.Env), Dir: cmd.Dir, Terminal: r.streams.pty != nil}
	if conn == nil && j.Terminal {
		var stop func()
		if conn, stop, err = startSupervisor(); err != nil {
			return Exit{}, fmt.Errorf("start %q: its supervisor: %w", cmd.Args[0], err)
		}
		defer stop()
	}
	if conn != nil {
		r.process, err = startRemote(conn, j, r.streams.files[:])
	} else {
		// The child is killed when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		r.process, err = startChild(j, r.streams.files[:])
	}
	if err != nil {
		return Exit{}, err
	}
	r.cmd.Started()
	return r.wait(ctx), nil
}

// environment returns env with only the last value of each variable.
func environment(env []string) []string {
	if env == nil {
		return os.Environ()
	}
	var unique []string
	seen := map[string]bool{}
	for _, v := range slices.Backward(env) {
		if name, _, _ := strings.Cut(v, "="); !seen[name] {
			seen[name], unique = true, append(unique, v)
		}
	}
	slices.Reverse(unique)
	return unique
}

func relayed() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
}

// notify catches signals, except those that are ignored, as under nohup: the
// command is to inherit that.
func notify(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// A runner stands between a running command and whatever controls Retake.
type runner struct {
	cmd     Command
	streams *streams
	process process
	signals chan os.Signal
	tty     *os.File // Retake's controlling terminal, if it has one
	lent    bool     // whether the command has that terminal's foreground
}

func (r *runner) wait(ctx context.Context) Exit {
	statuses := make(chan syscall.WaitStatus)
	go func() {
		status := r.process.wait()
		for ; status.Stopped(); status = r.process.wait() {
			statuses <- status
		}
		statuses <- status
	}()
	var overdue <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case sig := <-r.signals:
			r.relay(sig)
		case <-cancelled:
			r.process.signal(syscall.SIGTERM)
			r.process.signal(syscall.SIGCONT)
			cancelled, overdue = nil, time.After(grace)
		case <-overdue:
			r.process.signal(syscall.SIGKILL)
		case status := <-statuses:
			if status.Stopped() {
				r.stopped(status.StopSignal())
				continue
			}
			r.reclaim()
			if r.cmd.KillRest || ctx.Err() != nil {
				r.process.signal(syscall.SIGKILL)
			}
			return exitOf(status)
		}
	}
}

func (r *runner) relay(sig os.Signal) {
	pty := r.streams.pty
	switch {
	case sig == syscall.SIGPIPE: // The write that caused it fails.
		return
	case sig == syscall.SIGWINCH && pty != nil:
		pty.resize()
		return
	case sig == syscall.SIGCONT && pty != nil:
		pty.resume()
	}
	if sig, ok := sig.(syscall.Signal); ok {
		r.process.signal(sig)
	}
}

// stopped does for a stopped command what the kernel would have done if it
// were in Retake's process group.
func (r *runner) stopped(sig syscall.Signal) {
	if sig == syscall.SIGSTOP && r.streams.pty == nil {
		return // Whoever stopped it will continue it.
	}
	if r.tty == nil {
		if r.streams.pty != nil && sig == syscall.SIGTSTP {
			r.process.signal(syscall.SIGCONT)
		}
		return
	}
	fd := int(r.tty.Fd())
	if c, ok := r.process.(*child); ok && (sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) && inForeground(fd) {
		// Its stdin is a pipe and it has opened the terminal, say for a password.
		r.lent = unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, c.pid) == nil
		r.process.signal(syscall.SIGCONT)
		return
	}
	r.reclaim()
	if session, _ := unix.Getsid(0); session == syscall.Getpgrp() {
		r.process.signal(syscall.SIGCONT) // There is no shell to return to.
		return
	}
	if r.streams.pty != nil {
		r.streams.pty.suspend()
	}
	_ = syscall.Kill(0, syscall.SIGSTOP) // The shell's SIGCONT is relayed like any other signal.
}

func (r *runner) reclaim() {
	if r.lent {
		takeTerminal(int(r.tty.Fd()))
		r.lent = false
	}
}
