package render

import (
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// A style is the parameters of an SGR escape sequence.
type style string

// The styles keep off black, white and the bright colours, each of which
// vanishes on some common theme.
const (
	normal     style = ""
	bold       style = "1"
	faint      style = "2"
	red        style = "31"
	green      style = "32"
	yellow     style = "33"
	magenta    style = "35"
	cyan       style = "36"
	boldRed    style = "1;31"
	boldGreen  style = "1;32"
	boldYellow style = "1;33"
	boldCyan   style = "1;36"
	struckRed  style = "9;31"
	linedGreen style = "4;32"
)

const ellipsis = "…"

// A text is styled and safe to print. Recorded strings become one through
// [name], [prose] or [gist].
type text []piece

type piece struct {
	style style
	s     string
}

func plain(s string) text { return text{{normal, s}} }

func dim(s string) text { return text{{faint, s}} }

func spaces(n int) text { return plain(strings.Repeat(" ", max(n, 0))) }

func join(texts ...text) text { return slices.Concat(texts...) }

// list joins the texts that are not empty with a separator.
func list(separator text, texts ...text) text {
	var out text
	for _, t := range texts {
		if t.isEmpty() {
			continue
		}
		if out != nil {
			out = append(out, separator...)
		}
		out = append(out, t...)
	}
	return out
}

func (t text) isEmpty() bool {
	return !slices.ContainsFunc(t, func(p piece) bool { return p.s != "" })
}

func (t text) isBlank() bool {
	return !slices.ContainsFunc(t, func(p piece) bool { return strings.TrimLeft(p.s, " ") != "" })
}

// width counts the terminal's cells.
func (t text) width() int {
	n := 0
	for _, p := range t {
		n += displaywidth.String(p.s)
	}
	return n
}

func (t text) padRight(width int) text { return join(t, spaces(width-t.width())) }

func (t text) padLeft(width int) text { return join(spaces(width-t.width()), t) }

// trimRight drops empty pieces and trailing spaces, from t itself.
func (t text) trimRight() text {
	for i := len(t) - 1; i >= 0; i-- {
		if t[i].s = strings.TrimRight(t[i].s, " "); t[i].s != "" {
			break
		}
	}
	return slices.DeleteFunc(t, func(p piece) bool { return p.s == "" })
}

// A place is an offset in one of a text's pieces.
type place struct{ piece, offset int }

// fit returns where t, read from a place, first overflows width, and the last
// place before that where a line may break. If all fits, over is false.
func (t text) fit(from place, width int) (end, breakAt place, over bool) {
	used, words, mayBreak := 0, false, false
	breakAt = from
	for i, start := from.piece, from.offset; i < len(t); i, start = i+1, 0 {
		offset := start
		mayBreak = mayBreak || t[i].style == linedGreen // between a deletion and what replaces it
		for g := displaywidth.StringGraphemes(t[i].s[start:]); g.Next(); offset += len(g.Value()) {
			here, blank := place{i, offset}, g.Value() == " "
			// A break that leaves the line mostly empty would waste more than it helps.
			if words && (blank || mayBreak) && used > width/3 {
				breakAt = here
			}
			if used += g.Width(); used > width && here != from {
				return here, breakAt, true
			}
			words = words || !blank
			mayBreak = blank || g.Width() > 1 && !strings.ContainsAny(g.Value(), "「『（")
		}
	}
	return place{len(t), 0}, breakAt, false
}

func (t text) slice(from, to place) text {
	out := slices.Clone(t[from.piece:min(to.piece+1, len(t))])
	if to.piece < len(t) {
		out[len(out)-1].s = out[len(out)-1].s[:to.offset]
	}
	if len(out) > 0 {
		out[0].s = out[0].s[from.offset:]
	}
	return out
}

// clip cuts one line to a width, and marks the cut.
func (t text) clip(width int) text {
	if _, _, over := t.fit(place{}, width); !over {
		return t
	}
	end, _, _ := t.fit(place{}, width-1)
	return append(t.slice(place{}, end).trimRight(), piece{faint, ellipsis})
}

// lines splits t at its newlines. A final newline starts no line.
func (t text) lines() []text {
	var out []text
	var line text
	for _, p := range t {
		for part := range strings.Lines(p.s) {
			s, ended := strings.CutSuffix(part, "\n")
			if line = append(line, piece{p.style, s}); ended {
				out, line = append(out, line), nil
			}
		}
	}
	if line != nil {
		out = append(out, line)
	}
	return out
}

// wrap breaks t into lines that fit a width, between words where it can. The
// rest of an indented line keeps its indent.
func (t text) wrap(width int) []text {
	width = max(width, 8)
	var out []text
	for _, line := range t.lines() {
		indent := min(len(line[0].s)-len(strings.TrimLeft(line[0].s, " ")), width/2)
		for from, lead := (place{}), 0; from.piece < len(line); lead = indent {
			end, breakAt, over := line.fit(from, width-lead)
			if over && breakAt != from {
				end = breakAt
			}
			out = append(out, join(spaces(lead), line.slice(from, end)))
			if from = end; over && line[from.piece].s[from.offset] == ' ' {
				from.offset++
			}
		}
	}
	return out
}

// restyled gives all of t one style, in place.
func (t text) restyled(s style) text {
	for i := range t {
		t[i].style = s
	}
	return t
}
