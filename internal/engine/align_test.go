package engine_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/storetest"
)

func (s *stage) align(a, b *engine.View, whole bool) *engine.Alignment {
	al, err := s.Align(s.t.Context(), a, b, whole)
	storetest.Check(s.t, err)
	return al
}

// told gives each row as a line.
func told(rows []diff.Row) []string {
	lines := []string{}
	for _, r := range rows {
		line := string(r.Status)
		for _, step := range []*diff.Step{r.A, r.B} {
			if step == nil {
				line += " _"
			} else {
				line += fmt.Sprint(" ", step.Event.Number)
			}
		}
		lines = append(lines, line+fmt.Sprint(" ", r.Changes))
	}
	return lines
}

func TestAlignAgreesWithDiff(t *testing.T) {
	storetest.Check(t, flag.Set("rapid.seed", "1"))
	s, ctx, runs := newStage(t), t.Context(), 0
	rapid.Check(t, func(t *rapid.T) {
		play := func(script *difftest.Script) *difftest.Script {
			for _, step := range rapid.SliceOfN(rapid.IntRange(0, 8), 0, 8).Draw(t, "steps") {
				switch step {
				case 0:
					script.Say("Well?").User("More.")
				case 1:
					script.Refuse(429, "slow down")
				case 2:
					script.Forget().User("Read.")
				case 3:
					script.System += " Be brief."
				default:
					script.Use(fmt.Sprint("tool", step/2), `{}`, fmt.Sprint(step))
				}
			}
			return script
		}
		runs++
		a := reading(play(s.reader(fmt.Sprint("a", runs), 0)), 1, 1)
		b, most := s.reader(fmt.Sprint("b", runs), 0), 1<<30
		switch at := len(a.Events); rapid.IntRange(0, 2).Draw(t, "kind") {
		case 0:
			b, most = a.Fork(b.Metadata.ID, at, run.Edit{Output: new("blank")}), at-1
		case 1:
			b, most = a.Fork(b.Metadata.ID, at+1, run.Edit{Model: "scripted-2"}), at
		}
		play(a)
		if play(b); rapid.Bool().Draw(t, "swapped") {
			a, b = b, a
		}
		x, y := s.save(a), s.save(b)
		want, err := s.Compare(ctx, a.Metadata.ID, b.Metadata.ID)
		if err != nil {
			t.Fatal(err)
		}
		al := s.align(x, y, rapid.Bool().Draw(t, "whole")) // they are small
		same := slices.IndexFunc(append(slices.Clone(want.Rows), diff.Row{}), func(r diff.Row) bool { return r.Status != diff.Same })
		if al.Partial || al.Shared != min(same, most) {
			t.Fatalf("Shared is %d of %d, and Partial %t", al.Shared, same, al.Partial)
		}
		want.Rows = want.Rows[al.Shared:]
		if d := cmp.Diff(want, al.Comparison, cmpopts.EquateEmpty()); d != "" {
			t.Fatal(d)
		}
	})
}

func TestWindowIsTheStartOfTheWhole(t *testing.T) {
	s := newStage(t)
	blobs, root := folders("Be brief.\n", "Be exact.\n")
	base := s.reader("base", 40)
	base.Metadata.StartSnapshot, base.Metadata.EndSnapshot = root[0], root[0]
	fork := base.Fork("fork", 81, run.Edit{Files: []run.FileEdit{{Path: "docs/notes", Content: []byte("Be exact.\n")}}})
	fork.Metadata.EndSnapshot = root[1]
	// The fork skips some pages, and so is ahead where the window ends.
	a, b := s.save(reading(base, 41, 100), blobs...), s.save(reading(reading(fork, 41, 42), 48, 100))

	window := s.align(a, b, false)
	whole := s.align(a, b, true)
	if !window.Partial || whole.Partial || len(window.Rows) < 40 || window.Shared != 80 || *window.FirstDivergence != 85 {
		t.Fatalf("the window has %d rows after %d, and Partial is %t", len(window.Rows), window.Shared, window.Partial)
	}
	start := *whole.Comparison
	start.Rows = start.Rows[:len(window.Rows)]
	storetest.Equal(t, window.Comparison, &start)
	storetest.Equal(t, fmt.Sprint(window.Edit.Changes, window.Files[0].Path), "[{docs/notes [{equal Be } {delete brief} {insert exact} {equal .\n}]}]docs/notes")
	if s.align(a, b, false) != whole {
		t.Error("the whole alignment is known, and a window came")
	}
}

func TestWindowLeavesLargeThingsForLater(t *testing.T) {
	s := newStage(t)
	large := strings.Repeat("A fictional line.\n", 100_000)
	blobs, root := folders("\n", large)
	a, b := s.reader("a", 1), s.reader("b", 1)
	a.Metadata.EndSnapshot, b.Metadata.EndSnapshot = root[0], root[1]
	x, y := s.save(a, blobs...), s.save(b)
	if al := s.align(x, y, false); !al.Partial || al.FilesCompared {
		t.Errorf("large files were compared at once: %+v", al.Files)
	}
	storetest.Equal(t, s.align(x, y, true).Files[0].Added, 100_000)

	heavy := s.save(reading(s.reader("heavy", 1).Use("dump", `{}`, large), 2, 14))
	if al := s.align(x, heavy, false); !al.Partial || *al.FirstDivergence != 3 {
		t.Errorf("large requests were read at once: %d rows", len(al.Rows))
	}
}

func TestRowsStayPutWhileAForkRuns(t *testing.T) {
	s := newStage(t)
	base := s.reader("base", 3)
	fork := base.Fork("fork", 6, run.Edit{Output: new("blank"), Model: "scripted-2"})
	reading(reading(fork, 4, 20).Use("clock", `{}`, "noon"), 21, 45)
	a, w := s.save(reading(base, 4, 60)), s.start(fork)

	al := s.align(a, s.view("fork"), false)
	if al.Shared != 0 || len(al.Rows) != 0 || al.Partial || al.FirstDivergence != nil || al.Unreached != 120 {
		t.Errorf("a fork without events gives %+v", al)
	}
	s.append(w, fork.Events[:5]...)
	var history [][]string
	for _, e := range fork.Events[5:] {
		s.append(w, e)
		al = s.align(a, s.view("fork"), false)
		if last := al.Rows[len(al.Rows)-1]; al.Partial || al.Shared != 5 || last.B == nil || last.B.Number != e.Number {
			t.Fatalf("after event %d: %+v", e.Number, al)
		}
		history = append(history, told(al.Rows))
	}
	storetest.Equal(t, al.Unreached, 30)
	final := told(s.align(a, s.end(w), true).Rows)
	for _, rows := range history {
		// Only the detour is taken for the base's next step, until the fork comes back from it.
		steady := max(0, len(rows)-2)
		storetest.Equal(t, rows[:steady], final[:steady])
	}
	storetest.Equal(t, len(final), len(al.Rows)+30)
}

func TestAlignmentIsNotThatOfAnotherRun(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	script := s.reader("b", 3)
	w := s.start(script)
	s.append(w, script.Events[:4]...)
	a, early := s.save(s.reader("a", 3)), s.end(w)
	storetest.Equal(t, len(s.align(a, early, true).Rows), 2)

	w, err := s.store.Reopen(ctx, "b")
	storetest.Check(t, err)
	s.append(w, script.Events[4:]...)
	storetest.Equal(t, s.align(a, s.end(w), true).Shared, 6)
	storetest.Equal(t, s.align(a, early, true).Shared, 4)

	storetest.Check(t, s.store.Remove(ctx, "b"))
	storetest.Equal(t, s.align(a, s.save(reading(s.reader("b", 0), 7, 9)), true).Shared, 0)
}
