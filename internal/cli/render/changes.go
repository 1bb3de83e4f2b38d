package render

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/units"
)

const (
	// maxChangeLines bounds the lines of one field in Changes, and maxChanges the fields.
	maxChangeLines = 40
	maxChanges     = 30
	// foldContext is how many equal characters stand beside a change.
	foldContext = 40
)

// Changes writes each field's name, indented, and below it its words: deleted
// ones as [-old-] or struck out in red, and inserted ones as {+new+} or
// underlined in green.
func (p *Printer) Changes(changes []diff.FieldChange) {
	defer p.flush()
	for _, c := range changes[:min(len(changes), maxChanges)] {
		p.printWhole(spaces(2), name(bold, c.Field))
		p.printHanging(spaces(4), p.words(c.Spans, p.width-4, maxChangeLines))
	}
	if more := len(changes) - maxChanges; more > 0 {
		p.print(spaces(2), dim(ellipsis+" "+units.Count(more, "more field")))
	}
}

// words lays out a word diff in about limit lines at most.
func (p *Printer) words(spans []diff.Span, width, limit int) []text {
	if before, after, ok := rewritten(spans); ok {
		lines := p.side(diff.Delete, before, width, limit/2)
		return append(lines, p.side(diff.Insert, after, width, limit/2)...)
	}
	var body text
	room := enoughFor(width, limit)
	for i, s := range diff.Fold(spans, foldContext) {
		if room <= 0 {
			break
		}
		if p.colour && s.Op == diff.Insert && i > 0 && spans[i-1].Op == diff.Delete && !strings.HasSuffix(spans[i-1].Text, "\n") {
			body = append(body, piece{normal, " "}) // without brackets, the two would read as one word
		}
		// One long change must not push the others out of sight.
		s.Text = shorten(s.Text, width*limit/3)
		room -= len(s.Text)
		body = append(body, p.span(s)...)
	}
	lines := slices.DeleteFunc(body.wrap(width), text.isBlank)
	if len(lines) > limit+1 || room <= 0 {
		lines = append(lines[:min(limit, len(lines))], dim(ellipsis+" and more"))
	}
	return lines
}

// enoughFor returns a number of bytes that more than fills the given lines.
func enoughFor(width, lines int) int { return 2 * utf8.UTFMax * width * (lines + 1) }

// shorten leaves the middle out of a text of more than about n characters.
func shorten(s string, n int) string {
	around := diff.Span{Op: diff.Insert}
	if utf8.RuneCountInString(s) <= n {
		return s
	}
	return diff.Fold([]diff.Span{around, {Op: diff.Equal, Text: s}, around}, n/2)[1].Text
}

// rewritten returns the two texts if they have so little in common that each
// reads better whole, one below the other.
func rewritten(spans []diff.Span) (before, after string, ok bool) {
	var a, b strings.Builder
	equal := 0
	for _, s := range spans {
		if s.Op != diff.Insert {
			a.WriteString(s.Text)
		}
		if s.Op != diff.Delete {
			b.WriteString(s.Text)
		}
		if s.Op == diff.Equal {
			equal += len(s.Text)
		}
	}
	const fewWords = 32
	shorter := min(a.Len(), b.Len())
	if shorter == 0 {
		return a.String(), b.String(), strings.TrimSpace(a.String()+b.String()) != ""
	}
	return a.String(), b.String(), a.Len()+b.Len() > 2*fewWords && 5*equal < 2*shorter
}

// side lays out a text that is deleted or inserted whole.
func (p *Printer) side(op diff.Op, s string, width, limit int) []text {
	if s == "" {
		return nil
	}
	look, sign := red, "- "
	if op == diff.Insert {
		look, sign = green, "+ "
	}
	if !p.colour {
		open, shut := brackets(op)
		lines := excerpt(join(plain(open), prose(normal, tidy(s, width, limit))), width-len(shut), limit)
		lines[len(lines)-1] = append(lines[len(lines)-1], piece{normal, shut})
		return lines
	}
	lines := excerpt(prose(look, tidy(s, width, limit)), width-len(sign), limit)
	for i, line := range lines {
		lines[i], sign = join(text{{look, sign}}, line), "  "
	}
	return lines
}

// tidy returns more than enough of s to fill the given lines, less its blank lines.
func tidy(s string, width, limit int) string {
	if n := enoughFor(width, limit); len(s) > n {
		s = strings.ToValidUTF8(s[:n], "") + ellipsis
	}
	var kept strings.Builder
	for line := range strings.Lines(s) {
		if line != "\n" {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// excerpt wraps t and, if it has more than limit lines, ends it with an ellipsis.
func excerpt(t text, width, limit int) []text {
	lines := t.wrap(width)
	if len(lines) > limit {
		lines = lines[:limit]
		lines[limit-1] = join(lines[limit-1].trimRight(), dim(" "+ellipsis)).clip(width)
	}
	return lines
}

func brackets(op diff.Op) (open, shut string) {
	if op == diff.Delete {
		return "[-", "-]"
	}
	return "{+", "+}"
}

func (p *Printer) span(s diff.Span) text {
	if s.Op == diff.Equal {
		return prose(normal, s.Text)
	}
	look := struckRed
	if s.Op == diff.Insert {
		look = linedGreen
	}
	open, shut := brackets(s.Op)
	if strings.TrimSpace(s.Text) == "" { // colour alone would show nothing
		return name(look, open+s.Text+shut)
	}
	if p.colour {
		return prose(look, s.Text)
	}
	rest := strings.TrimRight(s.Text, "\n")
	return prose(look, open+rest+shut+s.Text[len(rest):])
}
