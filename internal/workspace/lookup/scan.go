package lookup

import (
	"bytes"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A Scanner gathers what some files have of a query. Each goroutine needs its own.
type Scanner struct {
	query *Query
	text  folded
	next  []int  // by term, its next offset in the text, or -1
	found []line // of the file at hand

	files []file
	lines int   // of all the texts, with each path as one more
	holds []int // by term, the lines that have it
}

type file struct {
	path  string
	name  termSet // what the path has
	lines []line  // those with a term, in order
}

type line struct {
	terms        termSet
	number, size int32
}

// Scanner returns a new scanner for the query.
func (q *Query) Scanner() *Scanner {
	return &Scanner{query: q, next: make([]int, len(q.terms)), holds: make([]int, len(q.terms))}
}

// Scan looks through a file's text, which is UTF-8 with plain line ends. It keeps no part of text.
func (s *Scanner) Scan(path string, text []byte) {
	name := s.termsIn([]byte(path))
	s.text.set(text, s.query.figures)
	lower := s.text.lower
	for i, t := range s.query.terms {
		s.next[i] = s.text.find(t, 0)
		s.holds[i] += int(name >> i & 1)
	}
	s.found = s.found[:0]
	passed, offset := 0, 0 // the lines before the offset
	for at := s.nearest(); at >= 0; at = s.nearest() {
		start := offset + bytes.LastIndexByte(lower[offset:at], '\n') + 1
		passed += bytes.Count(lower[offset:start], []byte{'\n'}) + 1
		if offset = at + bytes.IndexByte(lower[at:], '\n') + 1; offset == at {
			offset = len(lower)
		}
		l := line{number: int32(passed), size: int32(offset - start)}
		for i, next := range s.next {
			if next >= 0 && next < offset {
				l.terms |= 1 << i
				s.holds[i]++
				s.next[i] = s.text.find(s.query.terms[i], offset)
			}
		}
		s.found = append(s.found, l)
	}
	s.lines += 1 + passed + bytes.Count(lower[offset:], []byte{'\n'})
	if len(s.found) == 0 && name != 0 && len(text) > 0 {
		s.found = append(s.found, line{number: 1}) // stands for a file that only its name recommends
	}
	if len(s.found) > 0 {
		s.files = append(s.files, file{path, name, slices.Clone(s.found)})
	}
}

// nearest returns the least of the next offsets, or -1.
func (s *Scanner) nearest() int {
	least := -1
	for _, at := range s.next {
		if at >= 0 && (least < 0 || at < least) {
			least = at
		}
	}
	return least
}

func (s *Scanner) termsIn(text []byte) (set termSet) {
	s.text.set(text, s.query.figures)
	for i, t := range s.query.terms {
		if s.text.find(t, 0) >= 0 {
			set |= 1 << i
		}
	}
	return set
}

// Excerpt returns the bounds of the piece of a line, of about width bytes, that
// has the most of the query. They part no character.
func (q *Query) Excerpt(line string, width int) (start, end int) {
	if len(line) <= width {
		return 0, len(line)
	}
	whole := func(at int) int {
		for at < len(line) && !utf8.RuneStart(line[at]) {
			at++
		}
		return min(at, len(line))
	}
	s, most := q.Scanner(), -1
	for at := 0; at < len(line) && most < len(q.terms); at += width/4 + 1 {
		// A window is judged by its middle, so that what is found has words on both sides.
		if n := bits.OnesCount64(uint64(s.termsIn([]byte(line[whole(at):whole(at+width/2)])))); n > most {
			most, start = n, whole(max(0, min(at-width/4, len(line)-width)))
		}
	}
	return start, whole(start + width)
}
