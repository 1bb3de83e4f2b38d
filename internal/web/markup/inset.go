package markup

import (
	"html"
	"html/template"
	"strconv"
	"strings"
)

// An Inset is the caller's own HTML, which stands for the bytes of a text from
// Start to End. Insets come in order. One that overlaps the last, or holds a
// line's end, is ignored, and one within a link or an attribute stays text.
type Inset struct {
	Start, End int
	HTML       template.HTML
}

// fence stands on both sides of an inset's number while the text is parsed.
// [Visible] leaves none in a text, and every parser takes it for a letter.
const fence = "\u2060"

// A standIn is an inset, with the text that it stands for.
type standIn struct {
	text string
	html template.HTML
}

// withInsets returns a writer of the insets, and the text as [Visible] gives it,
// with a fenced number for each.
func withInsets(text string, insets []Inset) (w writer, fenced string) {
	var out strings.Builder
	visible := func(s string) string { return Visible(strings.ReplaceAll(s, "\r\n", "\n")) }
	done := 0
	for _, in := range insets {
		if in.Start < done || in.End <= in.Start || in.End > len(text) || strings.Contains(text[in.Start:in.End], "\n") {
			continue
		}
		out.WriteString(visible(text[done:in.Start]) + fence + strconv.Itoa(len(w.standIns)) + fence)
		w.standIns, done = append(w.standIns, standIn{text[in.Start:in.End], in.HTML}), in.End
	}
	return w, out.String() + visible(text[done:])
}

// fenced writes text that may hold fenced numbers.
func (w *writer) fenced(s string) {
	for {
		before, rest, opened := strings.Cut(s, fence)
		number, after, closed := strings.Cut(rest, fence)
		w.raw(html.EscapeString(Visible(before)))
		switch n, err := strconv.Atoi(number); {
		case !opened:
			return
		case !closed || err != nil || n < 0 || n >= len(w.standIns): // a link's address was decoded into a fence
			w.raw(Visible(fence))
			after = rest
		case w.inLink:
			w.raw(html.EscapeString(Visible(w.standIns[n].text)))
		default:
			w.raw(string(w.standIns[n].html))
		}
		s = after
	}
}
