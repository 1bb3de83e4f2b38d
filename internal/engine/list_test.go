package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/store/storetest"
)

// A shelf is an engine to which a test adds fictional runs, each a minute after the last.
type shelf struct {
	*Engine
	t     *testing.T
	clock time.Time
}

func newShelf(t *testing.T) *shelf {
	dir := t.TempDir()
	e, err := Open(t.Context(), Config{Dir: dir, Env: []string{"HOME=" + dir}, Store: dir, OpenStore: sqlite.Open})
	storetest.Check(t, err)
	t.Cleanup(func() { storetest.Check(t, e.Close()) })
	return &shelf{e, t, time.Date(2026, 3, 31, 23, 57, 0, 0, time.UTC)}
}

// put stores runs of one decision, which is "chose ID". Each is written "ID" or
// "ID<BASE", and change may alter their metadata.
func (s *shelf) put(change func(*run.Metadata), runs ...string) {
	s.t.Helper()
	storetest.Check(s.t, s.store.Import(s.t.Context(), func(b *store.Batch) error {
		for _, spec := range runs {
			s.clock = s.clock.Add(time.Minute)
			m := run.Metadata{CreatedAt: s.clock, Status: run.StatusOK}
			if m.ID, m.BaseRunID, _ = strings.Cut(spec, "<"); m.BaseRunID != "" {
				m.ForkPoint = &run.ForkPoint{EventID: "of-" + m.BaseRunID, Number: 1}
			}
			if change != nil {
				change(&m)
			}
			w, err := b.Add(m)
			if err != nil {
				return err
			}
			e := run.Event{Type: run.TypeDecision, ID: "of-" + m.ID + m.Workflow, Number: 1, Decision: &run.Decision{Decision: "chose " + m.ID}}
			if err := w.Append(s.t.Context(), nil, e); err != nil {
				return err
			}
		}
		return nil
	}))
}

// shows checks a page. A run has a dot for each level of depth, and brackets if it is context.
func (s *shelf) shows(f Filter, offset, limit int, want string) Listing {
	s.t.Helper()
	l, err := s.Browse(s.t.Context(), f, offset, limit)
	storetest.Check(s.t, err)
	var rows []string
	for _, r := range l.Runs {
		id := r.Metadata.ID
		if r.Context {
			id = "[" + id + "]"
		}
		rows = append(rows, strings.Repeat(".", r.Depth)+id)
	}
	storetest.Equal(s.t, strings.Join(rows, " "), want)
	return l
}

func idsOf(t *testing.T) func([]run.Metadata, error) string {
	return func(runs []run.Metadata, err error) string {
		storetest.Check(t, err)
		var ids []string
		for _, m := range runs {
			ids = append(ids, m.ID)
		}
		return strings.Join(ids, " ")
	}
}

func TestBrowseFamiliesAndPages(t *testing.T) {
	s, ids := newShelf(t), idsOf(t)
	s.shows(Filter{Search: "x"}, 0, 10, "")
	s.put(nil, "a", "b", "a1<a", "a2<a", "c")
	s.put(func(m *run.Metadata) { m.Status, m.Model = run.StatusFailed, "m2" }, "a11<a1")
	s.put(func(m *run.Metadata) { m.Model = "m1" }, "d")

	l := s.shows(Filter{}, -3, math.MaxInt, "d a .a1 ..a11 .a2 c b")
	l.Runs = nil
	storetest.Equal(t, l, Listing{Total: 7, Stored: 7, Models: []string{"m1", "m2"}})
	storetest.Equal(t, s.shows(Filter{}, 0, 3, "d a .a1").Next, 3)
	storetest.Equal(t, s.shows(Filter{}, 3, 3, "[a] .[a1] ..a11 .a2 c").Next, 6)
	storetest.Equal(t, s.shows(Filter{}, 6, 1, "b").Next, 0)
	s.shows(Filter{}, math.MaxInt, 3, "")
	s.shows(Filter{}, 0, 0, "")
	storetest.Equal(t, s.shows(Filter{Status: run.StatusFailed}, 0, 9, "[a] .[a1] ..a11").Total, 1)
	s.shows(Filter{Model: "m1"}, 0, 9, "d")
	s.shows(Filter{Model: "m"}, 0, 9, "")
	s.shows(Filter{Until: s.clock.Add(-time.Minute)}, 0, 9, "c a .a2 .a1 b")

	l = s.shows(Filter{Search: "SE A1"}, 0, 9, "[a] .a1 ..a11")
	storetest.Equal(t, []*Hit{l.Runs[0].Hit, l.Runs[2].Hit}, []*Hit{nil, {Event: 1, EventID: "of-a11", Before: "cho", Match: "se a1", After: "1"}})
	storetest.Equal(t, ids(s.List(t.Context(), Filter{Search: "se a", Status: run.StatusOK})), "a2 a1 a")
	storetest.Equal(t, ids(s.Forks(t.Context(), "a")), "a1 a2")
}

func TestForksWithoutTheirBase(t *testing.T) {
	s, ids := newShelf(t), idsOf(t)
	remove := func() {
		_, err := s.Remove(t.Context(), []string{"base"})
		storetest.Check(t, err)
	}
	imported := func(m *run.Metadata) { m.Imported = true }
	s.put(nil, "base", "fork<base")
	s.shows(Filter{}, 0, 9, "base .fork")
	remove()
	s.shows(Filter{}, 0, 9, "fork")
	s.put(func(m *run.Metadata) { m.Workflow = "unrelated" }, "base")
	s.put(imported, "guest<base")
	s.shows(Filter{}, 0, 9, "guest base fork")
	storetest.Equal(t, ids(s.Forks(t.Context(), "base")), "")
	remove()
	s.put(imported, "base")
	s.shows(Filter{}, 0, 9, "base .guest .fork")
}

func TestBasesInALoop(t *testing.T) {
	s := newShelf(t)
	s.put(func(m *run.Metadata) { m.Imported = true }, "tail<y", "x<z", "y<x", "z<y", "self<self")
	s.shows(Filter{}, 0, 9, "self x .y ..z ..tail")
}

func TestLargeFamiliesMakeSmallPages(t *testing.T) {
	s := newShelf(t)
	runs := []string{"wide", "d0"}
	for i := 1; i <= 300; i++ {
		runs = append(runs, fmt.Sprintf("w%d<wide", i), fmt.Sprintf("d%d<d%d", i, i-1))
	}
	s.put(nil, runs...)
	s.shows(Filter{}, 401, 2, "[wide] .w201 .w200")
	l, err := s.Browse(t.Context(), Filter{}, 200, 2)
	storetest.Check(t, err)
	storetest.Equal(t, []any{len(l.Runs), l.Runs[0].Metadata.ID, l.Runs[0].Depth}, []any{maxContext + 2, "d192", 192})
}

func TestSetPeriod(t *testing.T) {
	now := time.Date(2026, 4, 2, 12, 0, 0, 0, time.UTC)
	day := func(d int) time.Time { return time.Date(2026, 4, d, 0, 0, 0, 0, time.UTC) }
	var f Filter
	storetest.Check(t, f.SetPeriod("yesterday", "2026-04-02", now))
	storetest.Refused(t, f.SetPeriod("1d", "01/02/2026", now), `until: "01/02/2026" is not a date`)
	storetest.Equal(t, f, Filter{Since: day(1), Until: day(3)})
	storetest.Check(t, f.SetPeriod("12h", "", now))
	storetest.Equal(t, f, Filter{Since: day(2)})
}

func TestFindInOneRun(t *testing.T) {
	s := newShelf(t)
	s.put(nil, "ab")
	for text, want := range map[string][]int{"CHOSE": {1}, "spurned": nil, "": nil} {
		got, err := s.Find(t.Context(), "ab", text)
		storetest.Check(t, err)
		storetest.Equal(t, got, want)
	}
	if _, err := s.Find(t.Context(), "a", "chose"); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown run gives the error %v", err)
	}
}

func TestOnlyASearchWithMuchToReadSaysSo(t *testing.T) {
	s := newShelf(t)
	w, err := s.store.Create(t.Context(), run.Metadata{ID: "long"})
	storetest.Check(t, err)
	events := make([]run.Event, smallBacklog+1)
	for i := range events {
		events[i] = run.Event{Type: run.TypeDecision, Number: i + 1, Decision: &run.Decision{Decision: fmt.Sprint("step ", i+1)}}
	}
	storetest.Check(t, w.Append(t.Context(), nil, events...))
	var notes []string
	for _, text := range []string{"", "step 2001", "step 2001"} {
		found, err := s.Search(t.Context(), Filter{Search: text}, true, func(note string) { notes = append(notes, note) })
		storetest.Check(t, err)
		storetest.Equal(t, len(found), 1)
		_, err = os.Stat(filepath.Join(s.host.StoreDir, "index"))
		storetest.Equal(t, err == nil, text != "")
	}
	storetest.Equal(t, len(notes), 1)
}

func TestRemoveAndGCPruneTheIndex(t *testing.T) {
	s := newShelf(t)
	s.put(nil, "a", "b", "c")
	s.shows(Filter{Search: "chose"}, 0, 9, "c b a")
	index, err := s.store.Index(t.Context())
	storetest.Check(t, err)
	defer index.Close()
	holds := func(runs int) {
		t.Helper()
		parts, err := index.Parts(t.Context(), 0)
		storetest.Check(t, err)
		storetest.Equal(t, len(parts), runs)
	}
	_, err = s.Remove(t.Context(), []string{"a"})
	storetest.Check(t, err)
	holds(2)
	storetest.Check(t, s.store.Remove(t.Context(), "b")) // as if rm were killed half-way
	holds(2)
	_, err = s.GC(t.Context())
	storetest.Check(t, err)
	holds(1)
}

// The clock is the bubble's, which moves only while everything waits for it.
func TestKeepIndexed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t)
		blocker := filepath.Join(s.host.StoreDir, "index")
		storetest.Check(t, os.WriteFile(blocker, nil, 0o600))
		s.put(nil, "a")
		ctx, stop := context.WithCancel(t.Context())
		var keeper sync.WaitGroup
		defer keeper.Wait()
		defer stop()
		warnings := make(chan string, 100)
		keeper.Go(func() { s.KeepIndexed(ctx, func(warning string) { warnings <- warning }) })
		backlogAfter := func(d time.Duration) int {
			time.Sleep(d)
			synctest.Wait()
			roll, err := s.catalog.Roll(ctx)
			storetest.Check(t, err)
			events, err := s.index.Backlog(ctx, roll.Runs)
			storetest.Check(t, err)
			return events
		}
		storetest.Equal(t, backlogAfter(time.Minute), 1)
		s.shows(Filter{Search: "chose"}, 0, 9, "a")

		storetest.Check(t, os.Remove(blocker))
		storetest.Equal(t, backlogAfter(time.Minute), 0)
		storetest.NewAgent(t, s.store, "live").Turns(2)
		storetest.Equal(t, backlogAfter(2*idlePause), 0)
		storetest.Equal(t, len(warnings), 1)
	})
}
