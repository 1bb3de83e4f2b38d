package search

import (
	"bytes"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

const (
	// passageSize bounds a passage, and so what is read to check one candidate.
	passageSize = 4 << 10
	// longString is the length above which a string may be cut. A request's
	// stands in passages of its own, so that runs share their system prompts.
	longString = 1 << 10
	// overlap is at least how much of a cut string the next passage repeats.
	overlap = 128
)

// In a passage these bytes, which UTF-8 never uses, stand between two strings:
// of one event, and of one event and the next.
const (
	nextStringMark = 0xff
	nextEventMark  = 0xfe
)

// A place says where a passage stands in a run.
type place struct {
	// event is the number of the event in which the passage starts.
	event int
	// ids has the ids of that event and of each that follows in the passage,
	// with nextEventMark between them.
	ids string
	// repeats is how many bytes the passage repeats of the one before. It is 0
	// unless a string was cut there.
	repeats int
}

// A cutter packs the strings of consecutive events into passages. The same
// events give the same passages, so a fork shares its base's.
type cutter struct {
	sifter   *sifter
	passages []store.Passage
	places   []place
	// size adds up the text so far.
	size int

	event run.Event
	// text is the passage in the making, which stands at place.
	text  []byte
	place place
}

// begin starts the next event.
func (c *cutter) begin(e run.Event) {
	if c.event = e; len(c.text) >= passageSize {
		c.flush()
	}
	if len(c.text) > 0 {
		c.text = append(c.text, nextEventMark)
		c.place.ids += string([]byte{nextEventMark}) + e.ID
	}
}

// add is the sink for the current event.
func (c *cutter) add(s string, fromRequest bool) {
	c.size += len(s)
	long, room := len(s) > longString, passageSize-len(c.text)-1
	if long && fromRequest || min(len(s), longString) > room {
		c.flush()
	}
	if n := len(c.text); n > 0 && c.text[n-1] != nextEventMark {
		c.text = append(c.text, nextStringMark)
	}
	for repeats := 0; ; {
		if len(c.text) == 0 {
			c.place = place{c.event.Number, c.event.ID, repeats}
		}
		cut := passageSize - len(c.text)
		if len(s) <= cut {
			break
		}
		cut = runeStart(s, cut)
		c.text = append(c.text, s[:cut]...)
		c.flush()
		again := runeStart(s, cut-overlap)
		s, repeats = s[again:], cut-again
	}
	if c.text = append(c.text, s...); long && fromRequest {
		c.flush()
	}
}

// flush ends the passage in the making.
func (c *cutter) flush() {
	if len(c.text) > 0 {
		c.passages = append(c.passages, store.Passage{Hash: run.Sum(c.text), Sieve: c.sifter.sift(c.text), Text: bytes.Clone(s2.Encode(nil, c.text))})
		c.places, c.text = append(c.places, c.place), c.text[:0]
	}
}

// expand returns a passage's text, in buf if it has the room.
func expand(buf, stored []byte) ([]byte, error) {
	text, err := s2.Decode(buf[:cap(buf)], stored)
	if err != nil {
		return nil, errUnreadable
	}
	return text, nil
}

// runeStart returns the start of the character that has the byte at i.
func runeStart[T string | []byte](s T, i int) int {
	for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}
