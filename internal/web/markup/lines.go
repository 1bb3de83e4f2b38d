package markup

import (
	"html/template"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/units"
)

const (
	// contextLines is how many equal lines show on either side of a change.
	contextLines = 3
	// maxDiffHTML is the size, in bytes, at which a diff breaks off with a note.
	// Folded lines are kept only while it is under a quarter of that.
	maxDiffHTML = 1 << 20
	// A brief diff has the context of a text of up to briefLines, and folds a
	// removal of more lines or, if little stays, of more than briefSize bytes.
	briefLines, briefSize = 4, 300
	// maxRun is how many lines in a row are shown, or kept in a fold.
	maxRun = 1000
	// maxStretch is how much of a line, in bytes, is shown between two marks or within one.
	maxStretch = 8 << 10
)

// Lines shows how one text became another, as a unified diff with line numbers,
// distant context folded and changed words marked. The texts may be of any size:
// the HTML stays near 1 MiB at most, and notes say what it leaves out.
func Lines(before, after string) template.HTML { return lines(before, after, false) }

// Brief is [Lines] for little room. It shows no context, and folds a long
// removal, so that what replaces it is in view.
func Brief(before, after string) template.HTML { return lines(before, after, true) }

func lines(before, after string, brief bool) template.HTML {
	d := lineDiff{a: slices.Collect(strings.Lines(before)), b: slices.Collect(strings.Lines(after)), brief: brief}
	d.raw(`<div class="m-diff">`)
	d.changes(changedLines(before, after, d.a, d.b))
	d.raw("</div>")
	return d.html()
}

// A lineDiff writes the diff of two texts' lines.
type lineDiff struct {
	writer
	a, b  []string
	brief bool
}

func (d *lineDiff) full() bool { return d.out.Len() > maxDiffHTML }

func (d *lineDiff) note(text string) { d.raw(`<div class="m-gap">`, text, "</div>") }

func (d *lineDiff) changes(changes []change) {
	if len(changes) == 0 {
		d.note("No difference")
		return
	}
	var last change
	for i, c := range changes {
		if d.full() {
			d.note(units.Count(len(changes)-i, "more change") + " not shown")
			return
		}
		d.context(last.a1, last.b1, c.a0-last.a1, i > 0, true)
		d.change(c)
		last = c
	}
	d.context(last.a1, last.b1, len(d.a)-last.a1, true, false)
}

// context writes n equal lines, and folds those that are not next to a change.
func (d *lineDiff) context(a, b, n int, changeAbove, changeBelow bool) {
	if d.brief && len(d.a) > briefLines {
		return
	}
	rows := func(from, to int) {
		for i := from; i < to; i++ {
			d.row("m-row", strconv.Itoa(a+i+1), strconv.Itoa(b+i+1), " ", []diff.Span{{Op: diff.Equal, Text: d.a[a+i]}})
		}
	}
	from, to := 0, n
	if changeAbove {
		from = contextLines
	}
	if changeBelow {
		to -= contextLines
	}
	if to-from < 2 {
		rows(0, n)
		return
	}
	rows(0, from)
	label := units.Count(to-from, "unchanged line")
	if to-from <= maxRun && d.out.Len()+totalSize(d.a[a+from:a+to]) < maxDiffHTML/4 {
		d.raw(`<details><summary class="m-gap">`, label, "</summary>")
		rows(from, to)
		d.raw("</details>")
	} else {
		d.note(label)
	}
	rows(to, n)
}

func totalSize(lines []string) (size int) {
	for _, line := range lines {
		size += len(line)
	}
	return size
}

func (d *lineDiff) change(c change) {
	removed, added := d.a[c.a0:min(c.a1, c.a0+maxRun)], d.b[c.b0:min(c.b1, c.b0+maxRun)]
	spans := diff.Words(strings.Join(removed, ""), strings.Join(added, ""))
	// Where little stays, marks would only cover the lines.
	kept := 0
	for _, s := range spans {
		if s.Op == diff.Equal {
			kept += len(strings.TrimSpace(s.Text))
		}
	}
	marked := kept > 0 && kept >= min(totalSize(removed), totalSize(added))/5

	// The removed lines leave room for the added ones.
	room := (maxDiffHTML + d.out.Len()) / 2
	shown, folded := 0, d.brief && len(added) > 0 && (len(removed) > briefLines || !marked && totalSize(removed) > briefSize)
	if folded {
		d.raw(`<details><summary class="m-gap m-del">`, units.Count(c.a1-c.a0, "line"), " removed</summary>")
	}
	for _, line := range sideLines(spans, diff.Delete, marked) {
		if shown > 0 && d.out.Len() > room {
			break
		}
		shown++
		d.row("m-row m-del", strconv.Itoa(c.a0+shown), "", "-", line)
	}
	d.sideEnd(c.a1-c.a0-shown, "more removed line", removed, added)
	if folded {
		d.raw("</details>")
	}
	shown = 0
	for _, line := range sideLines(spans, diff.Insert, marked) {
		if shown > 0 && d.full() {
			break
		}
		shown++
		d.row("m-row m-ins", "", strconv.Itoa(c.b0+shown), "+", line)
	}
	d.sideEnd(c.b1-c.b0-shown, "more added line", added, removed)
}

// sideEnd notes the lines of a side that were left out, or that it lacks the final
// newline which the other side has.
func (d *lineDiff) sideEnd(more int, noun string, side, other []string) {
	switch {
	case more > 0:
		d.note(units.Count(more, noun) + " not shown")
	case d.brief && len(side) != len(other): // so more has changed than that
	case len(side) > 0 && len(other) > 0 &&
		!strings.HasSuffix(side[len(side)-1], "\n") && strings.HasSuffix(other[len(other)-1], "\n"):
		d.note("No newline at the end")
	}
}

// sideLines returns the lines of the side that op belongs to, each as its spans.
func sideLines(spans []diff.Span, op diff.Op, marked bool) (lines [][]diff.Span) {
	ended := true
	for _, s := range spans {
		if s.Op != op && s.Op != diff.Equal {
			continue
		}
		if !marked {
			s.Op = diff.Equal
		}
		for part := range strings.Lines(s.Text) {
			if ended {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = append(lines[len(lines)-1], diff.Span{Op: s.Op, Text: part})
			ended = strings.HasSuffix(part, "\n")
		}
	}
	return lines
}

// row writes one line. Its numbers are attributes, and so no part of a selection.
func (d *lineDiff) row(class, a, b, sign string, spans []diff.Span) {
	d.raw(`<div class="`, class, `" data-a="`, a, `" data-b="`, b, `"><span class="m-text"><span class="m-sign">`, sign, "</span>")
	start := d.out.Len()
	for _, s := range spans {
		if d.out.Len()-start > maxDiffHTML/8 {
			d.span("m-cut", "the rest of the line is not shown")
			break
		}
		text := strings.TrimSuffix(s.Text, "\n")
		if s.Op == diff.Equal || text == "" {
			d.stretch(text)
			continue
		}
		d.raw("<mark>")
		d.stretch(text)
		d.raw("</mark>")
	}
	d.raw("</span></div>")
}

// stretch writes text, or only its ends if it is long.
func (d *lineDiff) stretch(text string) {
	if len(text) <= maxStretch {
		d.text(text)
		return
	}
	const ends = maxStretch / 8
	head, tail := ends, len(text)-ends
	for head > ends-utf8.UTFMax && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text)-ends+utf8.UTFMax && !utf8.RuneStart(text[tail]) {
		tail++
	}
	d.text(text[:head])
	d.span("m-cut", units.Size(int64(tail-head))+" not shown")
	d.text(text[tail:])
}
