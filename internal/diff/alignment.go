package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// An Alignment is a Comparison whose Rows start after the shared start, and may
// stop short of the runs' ends. It does not change once made.
type Alignment struct {
	// FirstDivergence is nil also if none was found as far as Rows goes.
	*Comparison
	// Shared counts the events at the start that are the same in both runs, row
	// for row. For a fork and its base it stops before the edited event.
	Shared int
	// Partial is set if [Options.Quick] left out rows, or the files.
	Partial bool
	// Unreached counts the events of one run that are left out of Rows because
	// the other, which is running, has not come that far.
	Unreached int

	// rows has all rows after the first common events, and so ends in Rows.
	common int
	rows   []Row
	// settled counts the rows that stay as they are while a run goes on.
	settled int
	shown   shownSettings
}

// Options says how much [Align] does. The zero Options compares all of both runs.
type Options struct {
	// Common counts the events at the start that are equal in every field.
	Common int
	// Quick bounds the work, whatever the length of the runs.
	Quick bool
	// Follow aligns a running run only with as much of the other as it may have
	// reached, and leaves out the files, since it has no end yet.
	Follow bool
	// Workers bounds the goroutines that read events. Zero means one for each core.
	Workers int
	// Earlier may be what Follow gave for the same runs when they were no longer
	// than now. All but its last rows are then kept, and not made again.
	Earlier *Alignment
}

// Quick reads up to window events of each run, but no more than minWindow once
// their requests exceed windowBytes. If that is not all of them, it makes no more
// than minRows once those that differ have windowText bytes.
const (
	window      = 60
	minWindow   = 2
	windowBytes = 16 << 20
	minRows     = 20
	windowText  = 32 << 10
)

// Under Follow, the rows of a running run's last unsettled events may still
// change, and are sought lookAhead events further on in the other run.
const (
	unsettled = 20
	lookAhead = 12
)

// Align compares two runs. It reads them and src from several goroutines at once.
func Align(ctx context.Context, src snapshot.Source, a, b run.Log, o Options) (*Alignment, error) {
	al := &Alignment{Comparison: &Comparison{A: summarize(a), B: summarize(b), Files: []File{}}, shown: shownSettings{}}
	o.Follow = o.Follow && (isRunning(a) || isRunning(b))
	if err := al.compare(ctx, src, a, b, o); err != nil {
		return nil, fmt.Errorf("compare %s with %s: %w", a.Metadata.ID, b.Metadata.ID, err)
	}
	return al, nil
}

func isRunning(l run.Log) bool { return l.Metadata.Status == run.StatusRunning }

func (al *Alignment) compare(ctx context.Context, src snapshot.Source, a, b run.Log, o Options) error {
	at, err := al.addEdit(ctx, src, a, b, o.Common)
	if err != nil {
		return err
	}
	most := min(a.Len, b.Len)
	if at > 0 {
		most = min(most, at-1)
	}
	al.common = min(o.Common, most)
	if err := al.addRows(ctx, src, a, b, o); err != nil {
		return err
	}
	same := slices.IndexFunc(al.rows, func(r Row) bool { return r.Status != Same })
	if same < 0 {
		same = len(al.rows)
	} else if first := al.rows[same]; first.B != nil {
		al.FirstDivergence = new(first.B.Number)
	} else {
		al.FirstDivergence = new(first.A.Number)
	}
	al.Shared = min(al.common+same, most)
	al.Rows = slices.Clip(al.rows[al.Shared-al.common:])
	if o.Follow {
		return nil
	}
	return al.addFiles(ctx, src, a, b, o.Quick)
}

func (al *Alignment) addRows(ctx context.Context, src snapshot.Source, a, b run.Log, o Options) error {
	al.rows = []Row{}
	if e := o.Earlier; o.Follow && e != nil && e.common == al.common {
		al.rows, al.settled, al.shown = e.rows[:e.settled:e.settled], e.settled, maps.Clone(e.shown)
		maps.DeleteFunc(al.shown, func(_ [3]string, row int) bool { return row >= e.settled })
	}
	done := al.reach()
	sides := [2]*stretch{{log: a, done: done[0]}, {log: b, done: done[1]}}
	budget := 0
	for _, s := range sides {
		if s.count = s.rest(); o.Quick {
			s.count, budget = min(s.count, window), windowBytes
		}
	}
	// The running run, or the slower of two, sets the pace.
	pace := 1
	if isRunning(a) && (!isRunning(b) || sides[0].rest() < sides[1].rest()) {
		pace = 0
	}
	if n, other := sides[pace].count, sides[1-pace]; o.Follow {
		other.count = min(other.count, n+n/4+lookAhead)
	}
	planned := [2]int{sides[0].count, sides[1].count}
	if err := read(ctx, src, sides, budget, o.Workers); err != nil {
		return err
	}
	matches := align(sides[0].entries, sides[1].entries, len(al.rows) == 0)
	al.Partial = sides[0].isCut() || sides[1].isCut()
	if o.Follow {
		al.Partial = sides[pace].isCut() || sides[1-pace].count < planned[1-pace]
	}
	follows := o.Follow && !al.Partial
	if al.Partial {
		matches = affordable(reliable(matches, sides))
	} else if follows {
		matches = reached(matches, pace)
		al.settled += 1 + lastIndex(matches, func(m match) bool {
			return m[pace] != nil && m[pace].event.Number <= sides[pace].log.Len-unsettled
		})
	}
	rows, err := newRows(ctx, src, matches, al.shown, len(al.rows), o.Workers)
	if al.rows = append(al.rows, rows...); follows && err == nil {
		al.Unreached = sides[1-pace].log.Len - al.reach()[1-pace]
	}
	return err
}

// reached drops the events that come after the last one matched by the run that sets the pace.
func reached(matches []match, pace int) []match {
	n := 1 + lastIndex(matches, func(m match) bool { return m[0] != nil && m[1] != nil })
	return append(matches[:n], slices.DeleteFunc(matches[n:], func(m match) bool { return m[pace] == nil })...)
}

// reach returns the numbers of the last events of A and B that are accounted for.
func (al *Alignment) reach() [2]int {
	reach := [2]int{al.common, al.common}
	if i := lastIndex(al.rows, func(r Row) bool { return r.A != nil }); i >= 0 {
		reach[0] = al.rows[i].A.Number
	}
	if i := lastIndex(al.rows, func(r Row) bool { return r.B != nil }); i >= 0 {
		reach[1] = al.rows[i].B.Number
	}
	return reach
}

// reliable drops the last of the matches made in a window, which the events
// beyond it might have changed: those past the last anchor that come close to a
// cut, or whose event may have its partner behind one, unless the runs part there.
func reliable(matches []match, sides [2]*stretch) []match {
	n := 1 + lastIndex(matches, match.isAnchor)
	nearCut := func(m match) bool {
		for i, s := range sides {
			if m[i] != nil && s.isCut() && m[i].event.Number > s.done+s.count-s.count/4 {
				return true
			}
		}
		return false
	}
	for n < len(matches) && !nearCut(matches[n]) {
		n++
	}
	parting := slices.IndexFunc(matches, func(m match) bool { return !m.isAnchor() })
	for n > parting+1 && (matches[n-1][0] == nil && sides[0].isCut() || matches[n-1][1] == nil && sides[1].isCut()) {
		n--
	}
	return matches[:n]
}

// affordable drops the matches that would take a window too long to compare word by word.
func affordable(matches []match) []match {
	size := 0
	for i, m := range matches {
		if size > windowText && i >= minRows {
			return matches[:i]
		}
		if m[0] != nil && m[1] != nil && !m.isAnchor() {
			size += m[0].size() + m[1].size()
		}
	}
	return matches
}

// lastIndex returns the index of the last item that is chosen, or -1.
func lastIndex[T any](items []T, chosen func(T) bool) int {
	i := len(items) - 1
	for i >= 0 && !chosen(items[i]) {
		i--
	}
	return i
}

// Footprint estimates the bytes of memory that al holds.
func (al *Alignment) Footprint() int {
	const perItem = 128
	size := perItem * len(al.Files)
	for _, r := range al.rows {
		size += r.A.footprint() + r.B.footprint() + changesFootprint(r.Changes)
	}
	if al.Edit != nil {
		size += changesFootprint(al.Edit.Changes)
	}
	return size
}
