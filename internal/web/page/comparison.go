package page

import (
	"context"
	"slices"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A comparison is two runs side by side.
type comparison struct {
	Outcomes [2]outcome
	Measures []measure
	Map      *rowMap

	Shared int
	// Drifts counts the shared tool calls that gave another result this time.
	Drifts       int
	SharedOpen   bool
	SharedChunks []chunk
	Chunks       []chunk
	// Changed, Removed and Added count rows.
	Changed, Removed, Added int
	// Partial is set if the rows stop short, and Same if no event differs.
	Partial, Same bool

	// Unfinished is set if the right side stopped short, or may yet go on. The Rest events of the left
	// side that it has not come to are then folded, below where it stopped.
	Unfinished bool
	Rest       int
	RestOpen   bool
	RestChunks []chunk

	// Unreached counts the events of the run Ahead that have no rows, as the other is still running.
	Unreached int
	Ahead     string

	Files []fileChange
	// MoreFiles counts those that Files leaves out.
	MoreFiles int
}

// A row is an event of each run, or of one.
type row struct {
	Status     diff.Status
	Base, Fork *card
	// Banner is set on the row at which the runs part, and After from there on.
	Banner *banner
	After  bool
}

func (s *scene) comparison(ctx context.Context, near spot) (c *comparison, err error) {
	a := s.alignment
	status := s.fork.Metadata.Status
	c = &comparison{
		Map: s.rowMap(), Shared: a.Shared, Partial: a.Partial, Same: s.divergence() < 0 && !a.Partial && !s.running(),
		Unfinished: status != run.StatusOK && !s.fork.Metadata.Imported,
	}
	for i, on := range []side{sideBase, sideFork} {
		if c.Outcomes[i], err = s.outcome(ctx, on); err != nil {
			return nil, err
		}
	}
	c.Measures = s.measures(c.Outcomes[0].runFacts, c.Outcomes[1].runFacts)
	for _, r := range a.Rows {
		switch r.Status {
		case diff.Changed:
			c.Changed++
		case diff.Removed:
			c.Removed++
		case diff.Added:
			c.Added++
		}
	}
	for _, d := range s.fork.Metadata.Drift {
		if d.Event <= a.Shared {
			c.Drifts++
		}
	}
	if c.Unreached, c.Ahead = a.Unreached, s.base.Metadata.ID; status != run.StatusRunning {
		c.Ahead = s.fork.Metadata.ID
	}
	nearShared := -1
	if c.SharedOpen = s.place.event != "" && near.number > 0 && near.number <= a.Shared; c.SharedOpen {
		nearShared = near.number - 1
	}
	if c.SharedChunks, err = s.chunks(ctx, ofShared, 0, a.Shared, nearShared); err != nil {
		return nil, err
	}
	reached, nearRow := len(a.Rows), s.rowOf(near)
	for c.Unfinished && reached > 0 && a.Rows[reached-1].B == nil {
		reached--
	}
	if c.Chunks, err = s.chunks(ctx, ofRows, 0, reached, max(0, nearRow)); err != nil {
		return nil, err
	}
	if reached < len(a.Rows) {
		c.Rest, c.RestOpen = s.base.Metadata.Totals.Events-a.Rows[reached].A.Number+1, s.place.event != "" && nearRow >= reached
		if c.RestChunks, err = s.chunks(ctx, ofRows, reached, len(a.Rows), nearRow); err != nil {
			return nil, err
		}
	}
	c.Files, err = s.endFiles(ctx)
	c.MoreFiles = len(a.Files) - len(c.Files)
	return c, err
}

func (s *scene) running() bool {
	return s.base.Metadata.Status == run.StatusRunning || s.fork.Metadata.Status == run.StatusRunning
}

// divergence returns the index of the first row that differs or has the edit, or -1.
func (s *scene) divergence() int {
	edit := s.alignment.Edit
	return slices.IndexFunc(s.alignment.Rows, func(r diff.Row) bool {
		return r.Status != diff.Same || edit != nil && edit.At > 0 && r.A.Number >= edit.At
	})
}

// rowOf returns the index of the row that holds an event, or -1.
func (s *scene) rowOf(at spot) int {
	if s.rowIndex == nil {
		s.rowIndex = map[side][]int{}
		for i, r := range s.alignment.Rows {
			for _, on := range []side{sideBase, sideFork} {
				if stepOn(r, on) != nil {
					s.rowIndex[on] = append(s.rowIndex[on], i)
				}
			}
		}
	}
	if rows, n := s.rowIndex[at.side], at.number-s.alignment.Shared-1; n >= 0 && n < len(rows) {
		return rows[n]
	}
	return -1
}

func stepOn(r diff.Row, on side) *diff.Step {
	if on == sideBase {
		return r.A
	}
	return r.B
}

func (s *scene) row(r diff.Row) row {
	return row{Status: r.Status, Base: s.cell(r, sideBase, diff.Delete), Fork: s.cell(r, sideFork, diff.Insert)}
}

// hasEdit reports whether a row differs just as the banner shows.
func (s *scene) hasEdit(r diff.Row) bool {
	e := s.alignment.Edit
	return e != nil && (e.Output != nil || e.Error != nil || e.Decision != nil) && r.A.Number == e.At && r.B.Number == e.At
}

func sameTools(r diff.Row) bool {
	_, a := replyGist(wire.ReadResponse(r.A.Event.Exchange))
	_, b := replyGist(wire.ReadResponse(r.B.Event.Exchange))
	return a == b
}

// cell returns one side of a row. Its changed fields, with the words marked,
// stand in place of their gist.
func (s *scene) cell(r diff.Row, on side, own diff.Op) *card {
	const fieldsShown = 5
	step := stepOn(r, on)
	if step == nil {
		return nil
	}
	c := s.card(on, *step.Event)
	if r.Status != diff.Changed || s.hasEdit(r) {
		return &c
	}
	for _, f := range r.Changes[:min(len(r.Changes), fieldsShown)] {
		switch f.Field {
		case diff.FieldCalls: // the card names them, and they have rows of their own
			if len(r.Changes) == 1 && sameTools(r) {
				c.Outcome += ", with other arguments"
			}
			continue
		case diff.FieldError: // the card shows it, and in red on either side
			continue
		case diff.FieldPrompt:
			c.Prompt = ""
		case diff.FieldArguments, diff.FieldReply:
			c.Given = ""
		case diff.FieldThinking:
			if strings.HasPrefix(c.Given, thinks) {
				c.Given = ""
			}
		case diff.FieldResult, diff.FieldDecision, diff.FieldValue:
			if !c.Failed {
				c.Outcome = ""
			}
		}
		if words := shorten(diff.Fold(f.Spans, rowContext), own, 2*gistLength); len(words) > 0 {
			c.Changes = append(c.Changes, wordChange{gist(f.Field), words})
		}
	}
	return &c
}
