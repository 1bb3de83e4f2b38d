package store

import (
	"errors"
	"fmt"

	"github.com/retake/retake/internal/run"
)

// The causes that callers tell apart, with errors.Is.
var (
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("already exists")
	ErrRunning   = errors.New("still running")
	ErrAmbiguous = errors.New("ambiguous")
)

// A RunError says that Err, one of the causes above, holds for a run.
type RunError struct {
	ID  string
	Err error
}

func (e *RunError) Error() string {
	switch {
	case errors.Is(e.Err, ErrExists):
		return fmt.Sprintf("run %q already exists: choose another --name, or remove it with `retake rm %s`", e.ID, e.ID)
	case errors.Is(e.Err, ErrRunning):
		return fmt.Sprintf("run %q is still running: stop it, or wait for it to end", e.ID)
	case e.ID == run.Last:
		return "the store has no runs yet: make one with `retake record -- COMMAND`"
	}
	return fmt.Sprintf("no run %q: `retake ls` lists the runs", e.ID)
}

func (e *RunError) Unwrap() error { return e.Err }

// A MissingError names a blob that is not stored. It wraps ErrNotFound.
type MissingError struct{ Hash run.Hash }

func (e *MissingError) Error() string {
	return fmt.Sprintf("blob %.12s is missing from the store", e.Hash)
}

func (e *MissingError) Unwrap() error { return ErrNotFound }

func damaged(hash run.Hash, cause error) error {
	return fmt.Errorf("blob %.12s is damaged: %w", hash, cause)
}
