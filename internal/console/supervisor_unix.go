//go:build unix

package console

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/retake/retake/internal/console/link"
)

// A supervisor is a second Retake process that starts the command. On a
// pseudo-terminal it leads the session, as a shell would: the kernel does not
// let Ctrl-Z stop a command that leads its own. In a sandbox it is process 1.
//
// Over their link, Retake sends the three streams, a job, and then signals.
// The supervisor sends a started, and then wait statuses.

// supervisorFlag looks like a flag so that a program which forgot to call Main
// refuses it, where it might otherwise start itself over and over.
const supervisorFlag = "-retake-supervisor"

type started struct {
	Error    string
	NotFound bool
}

// Main must be called first in any program that runs a command on a terminal;
// sandbox.Main does that. If this process was started to supervise a command,
// Main does so and exits. Otherwise it returns at once.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != supervisorFlag {
		return
	}
	conn, err := link.Adopt(3)
	if err == nil {
		err = Supervise(conn)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "retake: supervise the command:", err)
		os.Exit(2)
	}
	os.Exit(0)
}

// Supervise serves one call of [RunUnder] at the other end of conn, and
// returns when that end closes. It starts the command from the calling thread,
// and kills it if it is still running by then.
func Supervise(conn *net.UnixConn) error {
	notify(make(chan os.Signal, 1), relayed()...) // They are for the command.
	files, err := link.Receive(conn, 3)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	var j job
	if err := in.Decode(&j); err != nil {
		return err
	}
	c, err := lead(j, files)
	if err != nil {
		_ = out.Encode(started{err.Error(), errors.Is(err, ErrNotFound)})
		_, err = io.Copy(io.Discard, conn)
		return err
	}
	_ = out.Encode(started{}) // If Retake is gone, the next read says so.

	ended := make(chan struct{})
	go func() {
		status := c.wait()
		for ; status.Stopped(); status = c.wait() {
			_ = out.Encode(status)
		}
		if j.Terminal {
			// Or this process's exit would hang up what the command left behind.
			takeTerminal(int(files[0].Fd()))
		}
		link.Close(files)
		close(ended)
		_ = out.Encode(status)
	}()
	for sig := syscall.Signal(0); in.Decode(&sig) == nil; {
		c.signal(sig)
	}
	select {
	case <-ended:
	default:
		c.signal(syscall.SIGKILL)
	}
	return nil
}

// lead starts j in a session that this process leads.
func lead(j job, files []*os.File) (*child, error) {
	_, _ = syscall.Setsid() // It fails if this process leads one already.
	if j.Terminal {
		if err := unix.IoctlSetInt(int(files[0].Fd()), unix.TIOCSCTTY, 0); err != nil {
			return nil, fmt.Errorf("start %q: take its terminal: %w", j.Args[0], err)
		}
	}
	c, err := startChild(j, files)
	if err == nil {
		c.reaps = -1
	}
	return c, err
}

// takeTerminal puts this process's group in the foreground of a terminal.
func takeTerminal(fd int) {
	signal.Ignore(syscall.SIGTTOU)
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, syscall.Getpgrp())
}

// startSupervisor starts a supervisor. Calling stop ends it.
func startSupervisor() (conn *net.UnixConn, stop func(), err error) {
	self, err := executable()
	if err != nil {
		return nil, nil, err
	}
	conn, far, err := link.Pair()
	if err != nil {
		return nil, nil, err
	}
	defer far.Close()
	cmd := &exec.Cmd{
		Path: self, Args: []string{"retake", supervisorFlag},
		ExtraFiles:  []*os.File{far},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return conn, func() {
		_ = conn.Close()
		_ = cmd.Wait()
	}, nil
}

// A remote is a process that a supervisor started.
type remote struct {
	in  *gob.Decoder
	out *gob.Encoder
}

func startRemote(conn *net.UnixConn, j job, files []*os.File) (*remote, error) {
	r := &remote{gob.NewDecoder(conn), gob.NewEncoder(conn)}
	var reply started
	err := link.Send(conn, files...)
	if err == nil {
		err = r.out.Encode(j)
	}
	if err == nil {
		err = r.in.Decode(&reply)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("start %q: its supervisor did not answer: %w", j.Args[0], err)
	case reply.NotFound:
		return nil, fmt.Errorf("start %q: %w", j.Args[0], ErrNotFound)
	case reply.Error != "":
		return nil, errors.New(reply.Error)
	}
	return r, nil
}

func (r *remote) signal(sig syscall.Signal) {
	_ = r.out.Encode(sig) // If the supervisor is gone, wait says so.
}

func (r *remote) wait() syscall.WaitStatus {
	var status syscall.WaitStatus
	if r.in.Decode(&status) != nil {
		return killed
	}
	return status
}
