//go:build !linux

package shell

import (
	"context"
	"errors"

	"github.com/retake/retake/internal/sandbox"
)

// Available returns nil if commands can be [Sandboxed], and otherwise why not.
func Available(ctx context.Context) error { return errors.New(sandbox.Probe(ctx).Reason) }

func newJail(string, *mirror, []string) (place, error) { return nil, Available(context.Background()) }
