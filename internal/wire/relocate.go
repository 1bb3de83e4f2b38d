package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A Move says that the folder at From is known elsewhere as To.
type Move struct{ From, To string }

// Relocate replaces folder paths in a JSON body, in one pass, trying the
// longest From first. A path counts only as a whole: /app is in "/app/x" and
// file:///app, but not in /application or /x/app. It is found however JSON
// spells it, up to three strings deep, and To is spelled in the same way.
// Relocate returns body itself if nothing changes.
func Relocate(body []byte, moves []Move) []byte {
	return applyPathEdits(body, newPathFinder(moves).find(body, 0))
}

// A pathEdit puts text in place of the bytes from start to end.
type pathEdit struct {
	start, end int
	text       string
}

// applyPathEdits applies edits that are in order and do not overlap.
func applyPathEdits(body []byte, edits []pathEdit) []byte {
	if len(edits) == 0 {
		return body
	}
	out, at := make([]byte, 0, len(body)), 0
	for _, e := range edits {
		out = append(append(out, body[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, body[at:]...)
}

type pathFinder struct {
	moves []Move
	// stops marks the bytes at which a path, an escape or a string may start.
	stops [256]bool
}

func newPathFinder(moves []Move) *pathFinder {
	var p pathFinder
	p.stops['\\'], p.stops['"'] = true, true
	for _, m := range moves {
		m = Move{strings.TrimRight(m.From, `/\`), strings.TrimRight(m.To, `/\`)}
		if m.From == "" || m.To == "" {
			continue
		}
		p.stops[m.From[0]] = true
		p.moves = append(p.moves, m)
		if strings.HasPrefix(m.From[1:], `:\`) { // Windows takes either kind of slash
			p.moves = append(p.moves, Move{strings.ReplaceAll(m.From, `\`, "/"), strings.ReplaceAll(m.To, `\`, "/")})
		}
	}
	slices.SortStableFunc(p.moves, func(a, b Move) int { return len(b.From) - len(a.From) })
	return &p
}

// find returns the edits for some JSON text, which stands at offset in its body.
func (p *pathFinder) find(text []byte, offset int) []pathEdit {
	var edits []pathEdit
	holdsJSON := false
	for i := 0; i < len(text) && len(p.moves) > 0; i++ {
		switch c := text[i]; {
		case !p.stops[c]:
		case c == '"':
			holdsJSON = opensJSON(text[i+1:])
		default:
			if m, s, end := p.match(text, i, holdsJSON); end > i {
				if m.From != m.To {
					edits = append(edits, pathEdit{offset + i, offset + end, s.spell(m.To)})
				}
				i = end - 1
			} else if c == '\\' {
				_, end := (&spelling{}).read(text, i, 1)
				i = max(i, end-1)
			}
		}
	}
	return edits
}

// opensJSON reports whether a string that starts with text holds JSON, as a
// tool call's arguments do.
func opensJSON(text []byte) bool {
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') &&
		bytes.HasPrefix(bytes.TrimLeft(text[:min(len(text), 64)], `{[ \nrt`), []byte(`"`))
}

// match returns the move whose From stands at text[i], with its spelling and
// end. The end is 0 if there is none.
func (p *pathFinder) match(text []byte, i int, holdsJSON bool) (Move, spelling, int) {
	// A path that needs no escape reads the same at every depth, but its
	// replacement may not: the likeliest depth goes first.
	depths := [...]int{1, 2, 3}
	if holdsJSON {
		depths = [...]int{2, 3, 1}
	}
	if !startsPath(text[:i]) {
		return Move{}, spelling{}, 0
	}
	for _, m := range p.moves {
		for _, depth := range depths {
			s := spelling{depth: depth}
			end := s.skip(text, i, m.From)
			if end == 0 || !endsPath(text, end, depth) {
				continue
			}
			if isTag := i > 0 && text[i-1] == '<' && bytes.HasPrefix(text[end:], []byte(">")); !isTag {
				return m, s, end
			}
		}
	}
	return Move{}, spelling{}, 0
}

func isNameRune(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || r == '_' || r == '-'
}

// startsPath reports whether a path may start after before.
func startsPath(before []byte) bool {
	r, size := runeBefore(before)
	switch r {
	case '/':
		recent := bytes.ReplaceAll(before[max(len(before)-32, 0):], []byte(`\`), nil)
		return bytes.HasSuffix(recent, []byte("file://")) || bytes.HasSuffix(recent, []byte("file:///"))
	case '+', '-': // a diff's mark, but not base64 or the end of a name
		r, _ = runeBefore(before[:len(before)-size])
		return !isNameRune(r) && r != '/' && r != '+'
	case 'm': // the end of a terminal's colour code
		return bytes.HasSuffix(bytes.TrimRight(before[:len(before)-size], "0123456789;"), []byte(`\u001b[`))
	}
	return !isNameRune(r) && !strings.ContainsRune(`.~*})\`, r)
}

// runeBefore returns the last character of text, which may be an escape at any depth.
func runeBefore(text []byte) (rune, int) {
	for _, size := range [...]int{len(`\n`), len(`\u0000`)} {
		if i := len(text) - size; i >= 0 && text[i] == '\\' {
			if r, end := (&spelling{}).read(text, i, 1); end == len(text) {
				return r, size
			}
		}
	}
	return utf8.DecodeLastRune(text)
}

// endsPath reports whether a folder's name may end before text[i].
func endsPath(text []byte, i, depth int) bool {
	var s spelling
	r, next := s.read(text, i, depth)
	if r == '.' { // a sentence's end, unless the name goes on
		r, _ = s.read(text, next, depth)
	}
	return !isNameRune(r)
}

// A spelling is how a path was written: within how many strings, and at which
// of those depths slashes and characters beyond ASCII were escaped.
type spelling struct {
	depth          int
	slash, unicode [4]bool
}

// skip returns where path ends if it stands at text[i], and otherwise 0.
func (s *spelling) skip(text []byte, i int, path string) int {
	for _, want := range path {
		var r rune
		if r, i = s.read(text, i, s.depth); i == 0 || r != want {
			return 0
		}
	}
	return i
}

// read returns the character at text[i], unescaped depth times, and where it
// ends. The end is 0 if no character stands there.
func (s *spelling) read(text []byte, i, depth int) (rune, int) {
	if i >= len(text) {
		return 0, 0
	}
	if depth == 0 || text[i] != '\\' {
		r, size := utf8.DecodeRune(text[i:])
		return r, i + size
	}
	r, i := s.read(text, i, depth-1)
	if r != '\\' {
		return r, i
	}
	r, i = s.read(text, i, depth-1)
	if k := strings.IndexRune(`"\/bfnrt`, r); k >= 0 {
		s.slash[depth] = s.slash[depth] || r == '/'
		return rune("\"\\/\b\f\n\r\t"[k]), i
	}
	if r != 'u' {
		return 0, 0
	}
	r, i = s.readHex(text, i, depth-1)
	s.unicode[depth] = s.unicode[depth] || r >= utf8.RuneSelf
	if utf16.IsSurrogate(r) {
		outer := spelling{depth: depth - 1}
		if at := outer.skip(text, i, `\u`); at > 0 {
			low, end := s.readHex(text, at, depth-1)
			return utf16.DecodeRune(r, low), end
		}
	}
	return r, i
}

func (s *spelling) readHex(text []byte, i, depth int) (rune, int) {
	var digits [4]rune
	for k := range digits {
		if digits[k], i = s.read(text, i, depth); i == 0 {
			return 0, 0
		}
	}
	n, err := strconv.ParseUint(string(digits[:]), 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(n), i
}

// spell writes path as s says.
func (s *spelling) spell(path string) string {
	for depth := s.depth; depth > 0; depth-- {
		var out []byte
		for _, r := range path {
			switch {
			case r == '"', r == '\\', r == '/' && s.slash[depth]:
				out = append(out, '\\', byte(r))
			case r < ' ', r >= utf8.RuneSelf && s.unicode[depth]:
				for _, unit := range utf16.AppendRune(nil, r) {
					out = fmt.Appendf(out, `\u%04x`, unit)
				}
			default:
				out = utf8.AppendRune(out, r)
			}
		}
		path = string(out)
	}
	return path
}
