package page

import (
	"bytes"
	"encoding/json"
	"html/template"
	"slices"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/web/markup"
)

// How many unchanged characters stand around a change: in a row, and elsewhere.
const (
	rowContext  = 48
	wideContext = 200
)

// A wordChange is one side of a changed field.
type wordChange struct {
	Field string
	Words []diff.Span
}

// A change is how a text differs: word by word, or else line by line.
type change struct {
	Title string
	Words []diff.Span
	Lines template.HTML
}

func newChange(title, before, after string) change {
	return changeBy(markup.Lines, title, before, after)
}

func changeBy(lines func(before, after string) template.HTML, title, before, after string) change {
	// Old and new words on one line are clear only if they are few.
	const mostSpans, longestSpan = 4, 120
	c := change{Title: gist(title)}
	if a, b := spread(before), spread(after); a != b && (a != before) == (b != after) {
		before, after = a, b
	}
	if strings.Contains(strings.TrimSpace(before), "\n") || strings.Contains(strings.TrimSpace(after), "\n") {
		c.Lines = lines(before, after)
		return c
	}
	words := diff.Fold(diff.Words(before, after), wideContext)
	if len(words) > mostSpans || len(words) > 1 && slices.ContainsFunc(words, func(s diff.Span) bool { return s.Op == diff.Delete && len(s.Text) > longestSpan }) {
		c.Lines = lines(before, after)
	} else {
		c.Words = shorten(words, diff.Equal, markup.Limit/8)
	}
	return c
}

// texts returns the two texts that a comparison has found to differ.
func texts(f diff.FieldChange) (string, string) {
	var before, after strings.Builder
	for _, s := range f.Spans {
		if s.Op != diff.Insert {
			before.WriteString(s.Text)
		}
		if s.Op != diff.Delete {
			after.WriteString(s.Text)
		}
	}
	return before.String(), after.String()
}

// spread lays a long JSON object or array out on lines, the lines within its
// strings too, so that a diff can point at one. Other text stays as it is.
func spread(text string) string {
	const shortest, longest, deepest = 120, 1 << 20, 32
	if len(text) < shortest || len(text) > longest || text[0] != '{' && text[0] != '[' {
		return text
	}
	var out bytes.Buffer
	if nesting(text) > deepest || json.Indent(&out, []byte(text), "", "  ") != nil {
		return text
	}
	return strings.NewReplacer(`\\`, `\\`, `\n`, "\n", `\t`, "\t", `\"`, `"`).Replace(out.String())
}

// nesting estimates the depth of a JSON text, by which indenting multiplies its size.
func nesting(text string) (deepest int) {
	depth := 0
	for _, c := range []byte(text) {
		switch c {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth = max(0, depth-1)
		}
	}
	return deepest
}

// shorten returns about room bytes of a compared text: one side's spans if only
// is Delete or Insert, and both sides' if it is Equal.
func shorten(spans []diff.Span, only diff.Op, room int) []diff.Span {
	var kept []diff.Span
	each := room
	if only == diff.Equal { // a long deletion must leave room for what replaces it
		each /= 2
	}
	for _, s := range spans {
		if s.Text == "" || s.Op != diff.Equal && only != diff.Equal && s.Op != only {
			continue
		}
		if room <= 0 {
			return append(kept, diff.Span{Op: diff.Equal, Text: diff.Ellipsis})
		}
		s.Text = markup.Visible(clip(s.Text, each))
		kept, room = append(kept, s), room-len(s.Text)
	}
	return kept
}
