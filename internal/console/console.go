// Package console runs a command attached to the user's streams, and records
// or replays its input.
//
// With a terminal on stdin, or a replay of input that was typed at one, the
// command runs on a pseudo-terminal. Otherwise its stdin is a pipe. Either way
// it has a process group of its own, so that a signal reaches it only through
// Retake, and so only once.
//
// What is typed is kept a line at a time, and only if the user could see it:
// the terminal echoed it, or the command did. Of any other line only the place
// is kept, and a replay types [Placeholder] there.
package console

import (
	"errors"
	"io"
)

// Placeholder is what a replay types in place of a line that was not kept.
const Placeholder = "retake-withheld"

// ErrNotFound is wrapped by the error for a program that does not exist.
var ErrNotFound = errors.New("command not found")

var errNoCommand = errors.New("no command to run")

// A Command says what to run, and what it is attached to.
type Command struct {
	// Args[0] is looked up in the PATH of Env. A nil Env is this process's.
	Args, Env []string
	Dir       string

	// A nil stream is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Input, if set, keeps what the command reads, as it happens. That
	// includes what Replay gave it.
	Input *Input
	// Replay, if set, is given to the command in place of Stdin.
	Replay *Input
	// Continue lets a terminal's user type the lines that Replay withholds,
	// and go on once it is used up. Without it, and for input that came from a
	// pipe or a file, end of file follows.
	Continue bool
	// Progress reports how many model calls have been answered, and whether
	// one is in flight. It paces a replay. It may be nil, is called often and
	// from other goroutines, and never with a lock of Input held.
	Progress func() (answered int, busy bool)

	// KillRest ends what is left of the command's process group when it exits.
	KillRest bool
	// Background is for one of many commands in a server. It leaves this process's
	// signals and controlling terminal alone, so only the context ends the command.
	Background bool
	// Started, if set, is called once the command has started.
	Started func()
}

// An Exit says how a command ended.
type Exit struct {
	// Code is 128+n if signal n ended it.
	Code int
	// Signal is then that signal's name, such as "SIGINT".
	Signal string
}

// withDefaults fills in the fields that may be left out.
func (c Command) withDefaults() Command {
	if c.Progress == nil {
		c.Progress = func() (int, bool) { return 0, false }
	}
	if c.Started == nil {
		c.Started = func() {}
	}
	if c.Input == nil {
		c.Input = new(Input)
	}
	return c
}
