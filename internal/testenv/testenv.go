// Package testenv finds what tests need from the machine. A test that lacks
// something skips, so that go test passes with Go alone; under scripts/test,
// which sets RETAKE_TEST_STRICT, it fails.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing ends a test that cannot run here.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("RETAKE_TEST_STRICT") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Need returns the path of a program.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" is not installed")
	}
	return path
}

// Corpus returns the folder of real provider traffic and runs. That is other
// people's data and no part of this repository, so its absence always skips.
func Corpus(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("RETAKE_CORPUS")
	if dir == "" {
		t.Skip("RETAKE_CORPUS is not set")
	}
	return dir
}
