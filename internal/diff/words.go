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
	switch {
	case before == after:
	case len(before)+len(after) <= byLinesAbove:
		w.refine(gap{0, len(before), 0, len(after)})
	default:
		for _, g := range lineGaps(before, after) {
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
	wordsA, inA := words(a)
	wordsB, inB := words(b)
	rest, i, j := g, 0, 0
	for _, unequal := range append(gaps(wordsA, wordsB), gap{a0: len(wordsA)}) {
		for ; i < unequal.a0; i, j = i+1, j+1 {
			x, y := g.a0+inA[i], g.b0+inB[j]
			w.add(gap{rest.a0, x, rest.b0, y})
			rest.a0, rest.b0 = x+len(wordsA[i]), y+len(wordsB[j])
		}
		i, j = unequal.a1, unequal.b1
	}
	w.add(rest)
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

// add appends a gap less the blanks that both sides start or end with, and joins
// it to those before it that a reader would take for the same change.
func (w *wordSearch) add(g gap) {
	sameBlank := func(i, j int) bool {
		return w.before[i] == w.after[j] && (w.before[i] == ' ' || w.before[i] == '\t')
	}
	for g.a0 < g.a1 && g.b0 < g.b1 && sameBlank(g.a0, g.b0) {
		g.a0, g.b0 = g.a0+1, g.b0+1
	}
	for g.a0 < g.a1 && g.b0 < g.b1 && sameBlank(g.a1-1, g.b1-1) {
		g.a1, g.b1 = g.a1-1, g.b1-1
	}
	if g.size() == 0 {
		return
	}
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

// lineGaps compares two texts by lines, and returns byte offsets.
func lineGaps(before, after string) []gap {
	a, b := lines(before), lines(after)
	inA, inB := lineStarts(a), lineStarts(b)
	found := gaps(a, b)
	for i, g := range found {
		found[i] = gap{inA[g.a0], inA[g.a1], inB[g.b0], inB[g.b1]}
	}
	return found
}

// lineStarts returns the offset of each line, and of the end.
func lineStarts(lines []string) []int {
	starts := make([]int, len(lines)+1)
	for i, line := range lines {
		starts[i+1] = starts[i] + len(line)
	}
	return starts
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// words splits text into words, numbers, backslash escapes and single other
// characters, and returns their offsets too. It never splits what shows as one
// character. Blanks are left out: they are so common that matching them would
// pull words apart that belong together.
func words(text string) (words []string, starts []int) {
	start, previous := 0, rune(0)
	for g := graphemes.FromString(text); g.Next(); {
		r, _ := utf8.DecodeRuneInString(g.Value())
		next, _ := utf8.DecodeRuneInString(text[g.End():])
		switch {
		case g.Value() == " " || g.Value() == "\t":
			previous = 0
			continue
		case previous == '\\':
			previous = 0
		case r == '.' && unicode.IsDigit(previous) && unicode.IsDigit(next),
			(r == '\'' || r == '’') && inWord(previous) && inWord(next): // 3.14 and don't go on
		case inWord(previous) && inWord(r):
			previous = r
		default:
			start, previous = g.Start(), r
			words, starts = append(words, ""), append(starts, start)
		}
		words[len(words)-1] = text[start:g.End()]
	}
	return words, starts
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
