package sqlite

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/storetest"
)

// child returns a command that runs one test of this binary on the store in dir.
func child(t *testing.T, test, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run=^" + test + "$"}, args...)...)
	cmd.Env = append(os.Environ(), "RETAKE_TEST_CHILD_STORE="+dir)
	return cmd
}

// childStore returns the folder that child gave this process, if it started it.
func childStore() (string, bool) { return os.LookupEnv("RETAKE_TEST_CHILD_STORE") }

func TestKilledRecorder(t *testing.T) {
	if dir, ok := childStore(); ok {
		s, _ := openTest(t, dir)
		for a := storetest.NewAgent(t, s, os.Args[2]); ; a.Turns(1) {
			fmt.Println(len(a.Events))
		}
	}
	dir := t.TempDir()
	const kills = 8
	for i := range kills {
		id := fmt.Sprint("run", i)
		cmd := child(t, t.Name(), dir, id)
		stdout, err := cmd.StdoutPipe()
		storetest.Check(t, err)
		storetest.Check(t, cmd.Start())
		// The child goes on while the signal travels, so it dies at any point of a turn.
		committed := 0
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			committed, err = strconv.Atoi(lines.Text())
			storetest.Check(t, err)
			if committed == 6*i {
				storetest.Check(t, cmd.Process.Kill())
			}
		}
		_ = cmd.Wait() // it was killed

		s, _ := openTest(t, dir)
		events, err := s.Events(t.Context(), id)
		storetest.Check(t, err)
		if len(events) < committed {
			t.Errorf("%d events remain of %d", len(events), committed)
		}
		var want run.Metadata
		for _, e := range events {
			want.Count(e)
		}
		m, err := s.Run(t.Context(), id)
		storetest.Check(t, err)
		storetest.Equal(t, []any{m.Status, m.Totals, m.Goal, m.Model}, []any{run.StatusInterrupted, want.Totals, want.Goal, want.Model})
		storetest.Sound(t, s)
		storetest.Check(t, s.Close())
	}
	s, _ := openTest(t, dir)
	report, err := s.GC(t.Context())
	storetest.Check(t, err)
	storetest.Equal(t, report.Locks, kills)
	leases, err := filepath.Glob(lockPath(dir, leasePrefix+"*"))
	storetest.Check(t, err)
	storetest.Equal(t, leases, nil)
	storetest.Sound(t, s)
}

func TestEightRecordersBesideGC(t *testing.T) {
	if dir, ok := childStore(); ok {
		s, _ := openTest(t, dir)
		id := os.Args[2]
		// Each round stores again what the last one left as garbage.
		for range 3 {
			a := storetest.NewAgent(t, s, id).Turns(8).End()
			fork := a.Fork(s, id+"-fork")
			storetest.Check(t, s.Remove(t.Context(), id))
			fork.Turns(2).End().Matches(s, id+"-fork")
			storetest.Check(t, s.Remove(t.Context(), id+"-fork"))
		}
		storetest.NewAgent(t, s, id).Turns(10).End().Matches(s, id)
		return
	}
	dir := filepath.Join(t.TempDir(), "new")
	var recorders errgroup.Group
	for i := range 8 {
		recorders.Go(func() error {
			if out, err := child(t, t.Name(), dir, fmt.Sprint("run", i)).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		})
	}
	done := make(chan error, 1)
	go func() { done <- recorders.Wait() }()
	s, _ := openTest(t, dir)
	for len(done) == 0 {
		_, err := s.GC(t.Context())
		storetest.Check(t, err)
	}
	storetest.Check(t, <-done)
	report, err := s.Verify(t.Context())
	storetest.Check(t, err)
	storetest.Equal(t, []int{report.Runs, report.Events, len(report.Problems)}, []int{8, 160, 0})
}
