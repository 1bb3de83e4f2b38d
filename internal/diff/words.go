package diff

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// Op says on which side a span's text stands.
type Op string

// The operations of a span.
const (
	Equal  Op = "equal"
	Delete Op = "delete"
	Insert Op = "insert"
)

// A Span is a piece of a compared text.
type Span struct {
	Op   Op     `json:"op"`
	Text string `json:"text"`
}

const (
	// byLinesAbove is the size of two texts, in bytes, above which their lines
	// are compared first, and words only within the lines that differ.
	byLinesAbove = 8 << 10
	// maxWordBytes bounds how much of two texts is compared word by word, and
	// maxWordBlocks in how many places. The rest is compared by lines.
	maxWordBytes  = 4 << 20
	maxWordBlocks = 10_000
	// maxBridge is the longest equal text, in characters, that two changes swallow.
	maxBridge = 16
)

// Words compares two texts word by word. The Equal and Delete spans spell
// before, and the Equal and Insert spans spell after. No span is empty, a Delete
// comes before its Insert, and changes that only a scrap of text parts are
// joined. Scripts written without spaces are compared by character.
func Words(before, after string) []Span {
	w := wordSearch{before: before, after: after, bytes: maxWordBytes, blocks: maxWordBlocks}
	whole := gap{0, len(before), 0, len(after)}
	switch {
	case before == after:
	case len(before)+len(after) <= byLinesAbove:
		w.refine(whole)
	default:
		for _, g := range offsets(whole, lines(before), lines(after)) {
			w.refine(g)
		}
	}

	spans := make([]Span, 0, 3*len(w.found)+1)
	add := func(op Op, text string) {
		if text != "" {
			spans = append(spans, Span{op, text})
		}
	}
	at := 0
	for _, g := range w.found {
		// A space that both sides start or end with is no part of the change.
		for g.a0 < g.a1 && g.b0 < g.b1 && before[g.a0] == ' ' && after[g.b0] == ' ' {
			g.a0, g.b0 = g.a0+1, g.b0+1
		}
		for g.a0 < g.a1 && g.b0 < g.b1 && before[g.a1-1] == ' ' && after[g.b1-1] == ' ' {
			g.a1, g.b1 = g.a1-1, g.b1-1
		}
		if g.size() == 0 {
			continue
		}
		add(Equal, before[at:g.a0])
		add(Delete, before[g.a0:g.a1])
		add(Insert, after[g.b0:g.b1])
		at = g.a1
	}
	add(Equal, before[at:])
	return spans
}

// A wordSearch collects the gaps of two texts, as byte offsets.
type wordSearch struct {
	before, after string
	bytes, blocks int // what may still be compared word by word
	found         []gap
}

func (w *wordSearch) refine(g gap) {
	g = w.trim(g)
	a, b := w.before[g.a0:g.a1], w.after[g.b0:g.b1]
	if a == "" || b == "" || len(a)+len(b) > w.bytes || w.blocks == 0 {
		w.add(g)
		return
	}
	w.bytes -= len(a) + len(b)
	w.blocks--
	for _, part := range offsets(g, words(a), words(b)) {
		w.add(part)
	}
}

// trim takes the equal ends off a gap that is too long to split into words, so
// that a small change to one huge line stays small.
func (w *wordSearch) trim(g gap) gap {
	a, b := w.before[g.a0:g.a1], w.after[g.b0:g.b1]
	if len(a)+len(b) <= byLinesAbove {
		return g
	}
	n := min(len(a), len(b))
	head, tail := 0, 0
	for head < n && a[head] == b[head] {
		head++
	}
	for tail < n-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	const margin = 256 // leaves the words at the edges whole
	head, tail = runeStart(a, max(head-margin, 0)), len(a)-runeStart(a, len(a)-max(tail-margin, 0))
	if head+tail > n {
		return g
	}
	return gap{g.a0 + head, g.a1 - tail, g.b0 + head, g.b1 - tail}
}

// add appends a gap, and joins it to those before it that a reader would take
// for the same change.
func (w *wordSearch) add(g gap) {
	for len(w.found) > 0 {
		last := w.found[len(w.found)-1]
		if !bridges(w.before[last.a1:g.a0], min(last.size(), g.size())) {
			break
		}
		g.a0, g.b0 = last.a0, last.b0
		w.found = w.found[:len(w.found)-1]
	}
	w.found = append(w.found, g)
}

func (g gap) size() int { return max(g.a1-g.a0, g.b1-g.b0) }

// bridges reports whether equal text between two changes, the smaller of the
// given size, is more chance than likeness.
func bridges(equal string, size int) bool {
	if equal == "" || equal == " " {
		return true
	}
	// A quote marks the structure of JSON, which says what the change is to.
	return len(equal) < size && len(equal) <= utf8.UTFMax*maxBridge &&
		utf8.RuneCountInString(equal) <= maxBridge && !strings.Contains(equal, `":`)
}

// offsets compares the pieces of the two sides of g, and returns byte offsets.
func offsets(g gap, a, b []string) []gap {
	found := gaps(a, b)
	inA, inB := cursor{pieces: a, offset: g.a0}, cursor{pieces: b, offset: g.b0}
	for i, f := range found {
		found[i] = gap{inA.seek(f.a0), inA.seek(f.a1), inB.seek(f.b0), inB.seek(f.b1)}
	}
	return found
}

type cursor struct {
	pieces        []string
	index, offset int
}

// seek moves forward to a piece and returns its offset.
func (c *cursor) seek(index int) int {
	for ; c.index < index; c.index++ {
		c.offset += len(c.pieces[c.index])
	}
	return c.offset
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// words splits text into words, numbers, runs of blanks, backslash escapes and
// single other characters. It never splits what shows as one character.
func words(text string) []string {
	var out []string
	start, previous := 0, rune(0)
	for g := graphemes.FromString(text); g.Next(); {
		r, _ := utf8.DecodeRuneInString(g.Value())
		if previous == '\\' && g.Start() == start+1 {
			previous = 0 // an escape is whole
			continue
		}
		next, _ := utf8.DecodeRuneInString(text[g.End():])
		if g.Start() > 0 && !continues(previous, r, next) {
			out, start = append(out, text[start:g.Start()]), g.Start()
		} else if g.Start() > 0 && r != ' ' && r != '\t' && !inWord(r) {
			continue // the point in 3.14 leaves the word open
		}
		previous = r
	}
	return append(out, text[start:])
}

func continues(previous, r, next rune) bool {
	switch r {
	case ' ', '\t':
		return previous == r
	case '.':
		return unicode.IsDigit(previous) && unicode.IsDigit(next)
	case '\'', '’':
		return inWord(previous) && inWord(next)
	}
	return inWord(previous) && inWord(r)
}

func inWord(r rune) bool {
	if r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) {
		return false
	}
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// runeStart moves an offset back to the start of its character.
func runeStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax-1 && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
