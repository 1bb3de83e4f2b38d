// Package shell runs an agent's bash commands in a workspace.
package shell

import (
	"context"
	"errors"

	"github.com/retake/retake/internal/sandbox"
)

// A Mode says how commands are confined.
type Mode string

// The modes.
const (
	Off        Mode = "off"
	Sandboxed  Mode = "sandboxed"
	Unconfined Mode = "unconfined"
)

// Config says where commands run, and what they must not see.
type Config struct {
	Dir     string
	Mode    Mode
	Hidden  []string
	Scratch string
}

// A Result is what a command did.
type Result struct {
	Output   string
	Omitted  int64
	Exit     int
	TimedOut bool
	Notes    []string
	// Written lists the files and links that the command made or changed, sorted.
	Written []string
}

// Available returns nil if commands can be [Sandboxed], and otherwise why not.
func Available(ctx context.Context) error {
	if s := sandbox.Probe(ctx); !s.Available {
		return errors.New(s.Reason)
	}
	return nil
}

// A Shell runs commands in one workspace.
type Shell struct{}

// Open returns a Shell, which the caller must close.
func Open(Config) (*Shell, error) { return &Shell{}, nil }

// Close removes the Shell's temporary files.
func (*Shell) Close() error { return nil }

// Run runs a command.
func (*Shell) Run(context.Context, string) (Result, error) { return Result{}, errors.New("bash is off") }
