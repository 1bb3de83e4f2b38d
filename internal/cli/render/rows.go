package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/wire"
)

// A comparison lays rows out in columns: a sign, the numbers in a and b, and text.
type comparison struct {
	*Printer
	numberWidth int
	// calledA and calledB name the tools that each model call ran, by its id.
	calledA, calledB map[string][]string
}

func calledTools(rows []diff.Row) (a, b map[string][]string) {
	a, b = make(map[string][]string), make(map[string][]string)
	add := func(called map[string][]string, s *diff.Step) {
		if s == nil {
			return
		}
		if caller, _ := s.Event.Call(); s.Event.Tool != nil {
			called[caller] = append(called[caller], s.Name)
		} else if caller != "" {
			called[caller] = append(called[caller], run.DecisionTool)
		}
	}
	for _, r := range rows {
		add(a, r.A)
		add(b, r.B)
	}
	return a, b
}

// namesOnly cuts a change to a reply's tool calls down to the tools' names, if
// each call has a row of its own to show its arguments.
func (v comparison) namesOnly(r diff.Row, c diff.FieldChange) (diff.FieldChange, bool) {
	names := func(called map[string][]string, s *diff.Step) (string, bool) {
		if s == nil {
			return "", true
		}
		return strings.Join(called[s.ID], ", "), len(called[s.ID]) == len(wire.ReadResponse(s.Event.Exchange).Calls)
	}
	before, wholeA := names(v.calledA, r.A)
	after, wholeB := names(v.calledB, r.B)
	if !wholeA || !wholeB || before+after == "" {
		return c, false
	}
	c.Spans = diff.Words(before, after)
	return c, before == after
}

func (v comparison) gutter(sign piece, a, b *diff.Step) text {
	out := text{sign}
	for _, s := range []*diff.Step{a, b} {
		number := dim("·")
		if s != nil {
			number = plain(strconv.Itoa(s.Number))
		}
		out = append(out, number.padLeft(v.numberWidth+1)...)
	}
	return append(out, piece{normal, "  "})
}

func (v comparison) indent() int { return 2*v.numberWidth + 5 }

// printSame writes a stretch of equal events: folded, unless it is short. Of the
// shared start it keeps the last event, which leads to the divergence.
func (v comparison) printSame(rows []diff.Row, start bool) {
	const maxUnfolded = 3
	shown := rows
	if len(rows) > maxUnfolded {
		if shown = nil; start {
			rows, shown = rows[:len(rows)-1], rows[len(rows)-1:]
		}
		first, last := rows[0], rows[len(rows)-1]
		numbers := fmt.Sprintf("%d–%d", first.A.Number, last.A.Number)
		if first.A.Number != first.B.Number {
			numbers = fmt.Sprintf("%s in a, %d–%d in b", numbers, first.B.Number, last.B.Number)
		}
		v.printClipped(dim("⋮").padLeft(v.indent()-2), dim(fmt.Sprintf("  %s the same (%s)", units.Count(len(rows), "event"), numbers)))
	}
	for _, r := range shown {
		head, tail := summary(*r.B.Event, true)
		v.printClipped(join(v.gutter(piece{normal, " "}, r.A, r.B), typeWord(*r.B.Event), spaces(1), list(spaces(1), head, tail)).restyled(faint))
	}
}

func (v comparison) printRow(r diff.Row, limit int) {
	sign, step, look := piece{boldYellow, "~"}, r.B, normal
	switch r.Status {
	case diff.Removed:
		sign, step, look = piece{boldRed, "-"}, r.A, red
	case diff.Added:
		sign, look = piece{boldGreen, "+"}, green
	default:
	}
	title := []text{typeWord(*step.Event), name(boldCyan, step.Name)}
	if r.Status == diff.Changed && (r.A.Edited || r.B.Edited) {
		title = append(title, editedMark())
	}
	changed := func(field string) bool {
		return slices.ContainsFunc(r.Changes, func(c diff.FieldChange) bool { return c.Field == field })
	}
	if t := step.Event.Tool; t != nil && !changed(diff.FieldArguments) {
		title = append(title, gist(faint, diff.Readable(t.Arguments)))
	}
	v.printClipped(v.gutter(sign, r.A, r.B), list(spaces(1), title...))

	for _, c := range r.Changes {
		lead := join(spaces(v.indent()), label(c.Field))
		if lead.width() > v.indent()+labelWidth || v.width-lead.width() < minWidth {
			v.printClipped(lead.trimRight())
			lead = spaces(v.indent() + 2)
		}
		width, sameTools := v.width-lead.width(), false
		if c.Field == diff.FieldCalls {
			c, sameTools = v.namesOnly(r, c)
		}
		switch {
		case r.Status != diff.Changed:
			v.printHanging(lead, excerpt(gist(look, c.Spans[0].Text), width, limit/loneShare))
		case sameTools:
			v.printHanging(lead, join(gist(normal, c.Spans[0].Text), dim(", with other arguments")).wrap(width))
		default:
			v.printHanging(lead, v.words(c.Spans, width, limit))
		}
	}
}
