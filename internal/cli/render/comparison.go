package render

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/diff"
)

// A field of a changed row takes at most changedLines, or firstLines at the
// first divergence. One of an event that only one run has takes loneLines.
const (
	firstLines   = 24
	changedLines = 8
	loneLines    = 2
)

// Comparison writes how two runs differ: the edit, the events from the first
// divergence on, the files and the totals. Equal events are folded.
func (p *Printer) Comparison(c *diff.Comparison) {
	defer p.flush()
	p.printSides(c)
	if len(c.Rows) > 0 {
		p.print()
	}
	v := comparison{Printer: p, numberWidth: len(strconv.Itoa(max(c.A.Totals.Events, c.B.Totals.Events, 10)))}
	diverged := false
	for rows := c.Rows; len(rows) > 0; {
		n := slices.IndexFunc(rows, func(r diff.Row) bool { return r.Status != diff.Same })
		if n < 0 {
			n = len(rows)
		}
		v.printSame(rows[:n], !diverged && n < len(rows))
		if rows = rows[n:]; len(rows) == 0 {
			break
		}
		limit := changedLines
		if !diverged && c.FirstDivergence != nil {
			if n > 0 {
				p.print()
			}
			p.printRule(boldYellow, "first divergence: event "+strconv.Itoa(*c.FirstDivergence))
			diverged, limit = true, firstLines
		}
		v.printRow(rows[0], limit)
		rows = rows[1:]
	}
	if len(c.Files) > 0 {
		p.printHeading(bold, count(len(c.Files), "file")+" changed")
	}
	for _, f := range c.Files {
		p.printComparedFile(f)
	}
	p.printHeading(bold, "totals")
	p.printTotals(c)
	if c.FirstDivergence == nil {
		p.print()
		p.printWhole(nil, verdict(c))
	}
}

// verdict sums up two runs whose events are the same.
func verdict(c *diff.Comparison) text {
	switch {
	case len(c.Files) > 0:
		return text{{yellow, "The events are the same; the files differ."}}
	case c.Differs():
		return text{{yellow, "The events are the same; the runs ended differently."}}
	case c.FilesCompared:
		return text{{green, "The runs have the same events and files."}}
	}
	return text{{green, "The runs have the same events."}}
}

func (p *Printer) printSides(c *diff.Comparison) {
	fork := func(s, base diff.Summary) text {
		if c.Edit == nil || c.Edit.Fork != s.ID {
			return nil
		}
		return name(magenta, fmt.Sprintf("fork of %s at %d", base.ID, c.Edit.At))
	}
	for _, row := range table([]column{
		{cells: []text{{{boldRed, "- a"}}, {{boldGreen, "+ b"}}}},
		{cells: []text{name(bold, c.A.ID), name(bold, c.B.ID)}},
		{cells: []text{status(c.A.Status), status(c.B.Status)}},
		{cells: []text{fork(c.A, c.B), fork(c.B, c.A)}},
	}) {
		p.printClipped(row.trimRight())
	}
	if c.Edit != nil {
		p.print()
		p.printEdit(c.Edit.Edit)
		p.Changes(c.Edit.Changes)
	}
}

// A comparison lays rows out in columns: a sign, the numbers in a and b, and text.
type comparison struct {
	*Printer
	numberWidth int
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
		v.printClipped(dim("⋮").padLeft(v.indent()-2), dim(fmt.Sprintf("  %s the same (%s)", count(len(rows), "event"), numbers)))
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
		width := v.width - lead.width()
		if r.Status == diff.Changed {
			v.printHanging(lead, v.words(c.Spans, width, limit))
			continue
		}
		lines := loneLines
		if limit == firstLines {
			lines = changedLines
		}
		v.printHanging(lead, excerpt(gist(look, c.Spans[0].Text), width, lines))
	}
}

func (p *Printer) printTotals(c *diff.Comparison) {
	columns := []column{
		{cells: []text{nil}},
		{cells: []text{dim("a")}, right: true},
		{cells: []text{dim("b")}, right: true},
		{cells: []text{nil}, right: true},
	}
	add := func(what string, a, b int64, write func(int64) string) {
		var change text
		switch {
		case a == 0 && b == 0 && what != "events":
			return
		case b > a:
			change = text{{bold, "+" + write(b-a)}}
		case b < a:
			change = text{{bold, "-" + write(a-b)}}
		}
		for i, cell := range []text{dim(what), plain(write(a)), plain(write(b)), change} {
			columns[i].cells = append(columns[i].cells, cell)
		}
	}
	a, b := c.A.Totals, c.B.Totals
	add("events", int64(a.Events), int64(b.Events), humanize.Comma)
	add("model calls", int64(a.ModelCalls), int64(b.ModelCalls), humanize.Comma)
	add("tool calls", int64(a.ToolCalls), int64(b.ToolCalls), humanize.Comma)
	add("tokens in", a.Input(), b.Input(), humanize.Comma)
	add("tokens out", a.OutputTokens, b.OutputTokens, humanize.Comma)
	add("time", a.DurationMS, b.DurationMS, duration)
	for _, row := range table(columns) {
		p.print(spaces(2), row)
	}
}
