//go:build !linux

package sandbox

import (
	"errors"
	"testing"
)

func TestMain(m *testing.M) {
	Main()
	m.Run()
}

func TestNoSandbox(t *testing.T) {
	if _, err := Open(t.Context(), usualConfig(t, t.TempDir())); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Open = %v", err)
	}
}
