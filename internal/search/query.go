package search

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/retake/retake/internal/run"
)

const (
	// headLength is how many characters always fit in an overlap. A longer
	// match may be cut between passages, but never within its head.
	headLength = overlap / utf8.UTFMax
	// A hit shows at most so many bytes before and after its match.
	maxBefore, maxAfter = 60, 120
)

// A Hit is a run's first match, with the text around it as it was recorded.
type Hit struct {
	// Event is 0 for a match in the run's id, goal, command or error.
	Event   int
	EventID string
	// Before and After end in an ellipsis where more was said.
	Before, Match, After string
}

// fold returns text with each character in the one case that stands for all of
// its own, in buf if that has the room. Bytes that are not UTF-8 stay.
func fold(buf, text []byte) []byte {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	out := slices.Grow(buf[:0], len(text))
	for len(text) > 0 {
		if len(text) >= 8 {
			if w := binary.LittleEndian.Uint64(text); w&high == 0 { // eight of ASCII at once
				capitals := (w + (0x80-'A')*ones) &^ (w + (0x80-'Z'-1)*ones) & high
				out, text = binary.LittleEndian.AppendUint64(out, w|capitals>>2), text[8:]
				continue
			}
		}
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError || caseless(r) {
			out = append(out, text[:size]...)
		} else {
			out = utf8.AppendRune(out, unicode.ToLower(unicode.ToUpper(r)))
		}
		text = text[size:]
	}
	return out
}

// caseless spares the Chinese and Japanese scripts a look in the tables.
func caseless(r rune) bool { return r >= 0x3000 && r < 0xa000 }

// A query is text to look for. It never changes.
type query struct {
	folded []byte
	// head is the start of folded, or all of it.
	head []byte
	// whole and start are the probes for folded and for head.
	whole, start []uint32
}

func newQuery(text string) *query {
	q := &query{folded: fold(nil, []byte(strings.ToValidUTF8(text, "\uFFFD")))}
	q.head = q.folded[:skip(q.folded, headLength)]
	q.whole, q.start = probesFor(q.folded), probesFor(q.head)
	return q
}

// skip returns the length in bytes of the first n characters of text.
func skip(text []byte, n int) (length int) {
	for ; n > 0 && length < len(text); n-- {
		_, size := utf8.DecodeRune(text[length:])
		length += size
	}
	return length
}

// mayRunOn reports whether a match may start in a folded passage and end after it.
func (q *query) mayRunOn(folded []byte) bool {
	return len(q.head) < len(q.folded) && bytes.Contains(folded[max(len(folded)-len(q.folded)+1, 0):], q.head)
}

// locate returns the extent of the first match in text. Start is -1 if there is none.
func (q *query) locate(text []byte) (start, end int) {
	folded := fold(nil, text)
	at := bytes.Index(folded, q.folded)
	if at < 0 {
		return -1, -1
	}
	// Folding keeps the number of characters, though not always of bytes.
	start = skip(text, utf8.RuneCount(folded[:at]))
	return start, start + skip(text[start:], utf8.RuneCount(q.folded))
}

// hit returns the first match in a string or a passage that stands at p, or nil.
// More says that the text stops within a string.
func (q *query) hit(text []byte, p place, more bool) *Hit {
	start, end := q.locate(text)
	if start < 0 {
		return nil
	}
	from, to := start, end
	for from > 0 && text[from-1] < nextEventMark && start-from < maxBefore {
		from--
	}
	for to < len(text) && text[to] < nextEventMark && to-end < maxAfter {
		to++
	}
	from, to = runeStart(text, from), runeStart(text, to)
	events := bytes.Count(text[:start], []byte{nextEventMark})
	h := &Hit{Event: p.event + events, Before: string(text[from:start]), Match: string(text[start:end]), After: string(text[end:to])}
	if ids := strings.Split(p.ids, string([]byte{nextEventMark})); events < len(ids) {
		h.EventID = ids[events]
	}
	if from > 0 && text[from-1] < nextEventMark || from == 0 && p.repeats > 0 {
		h.Before = "…" + h.Before
	}
	if to < len(text) && text[to] < nextEventMark || to == len(text) && more {
		h.After += "…"
	}
	return h
}

// label returns, as a passage, what a run's metadata has to be searched.
func label(m *run.Metadata) []byte {
	texts := []string{m.ID, m.Goal, "", m.Error}
	if m.Command != nil {
		texts[2] = strings.Join(m.Command.Args, " ")
	}
	return []byte(strings.Join(texts, string([]byte{nextStringMark})))
}
