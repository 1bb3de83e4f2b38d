//go:build !linux

package sandbox

import (
	"context"
	"fmt"

	"github.com/retake/retake/internal/console"
)

const needsLinux = "the sandbox needs Linux"

// Main must be called first in main and in TestMain. If Retake started this
// process to do a job for it, Main does that and exits. Otherwise it returns.
func Main() { console.Main() }

// Probe finds out what sandbox this machine has.
func Probe(context.Context) Support { return Support{Reason: needsLinux} }

func openConfined(context.Context, Config, []service) (*Box, error) {
	return nil, fmt.Errorf("%w: %s", ErrUnavailable, needsLinux)
}
