//go:build unix

package sqlite

import (
	"syscall"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/storetest"
)

// The limit on a file's size makes the system refuse a write part-way, as a
// full disk does. It binds a whole process, so a child takes it.
func TestRefusedWrite(t *testing.T) {
	if dir, ok := childStore(); ok {
		s, _ := openTest(t, dir)
		a := storetest.NewAgent(t, s, "a")
		storetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		var err error
		for err == nil {
			err = a.Turn()
		}
		storetest.Refused(t, err, "disk is full")
		a.Matches(s, "a")
		return
	}
	dir := t.TempDir()
	if out, err := child(t, t.Name(), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s, _ := openTest(t, dir)
	m, err := s.Run(t.Context(), "a")
	storetest.Check(t, err)
	if m.Status != run.StatusInterrupted || m.Totals.Events == 0 {
		t.Errorf("the run is %s, with %d events", m.Status, m.Totals.Events)
	}
	storetest.Sound(t, s)
}
