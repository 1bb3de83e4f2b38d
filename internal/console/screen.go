package console

import (
	"hash/crc32"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// maxRow is how much of the end of a row of output is remembered.
const maxRow = 512

// A screen follows a command's output just far enough to know the text in it
// and the last row, which is likely its prompt. It is not an emulator.
type screen struct {
	partial []byte // the start of a character or an escape sequence
	row     []byte // the last row with any text, less its spaces
	left    bool   // the cursor has left that row
}

// write takes output. It returns the characters in it, less spaces, and what a
// plain terminal would answer to the queries in it.
func (s *screen) write(b []byte) (text, answers []byte) {
	if len(s.partial) > 0 {
		b = append(s.partial, b...)
	}
	for len(b) > 0 && utf8.FullRune(b) {
		r, n := utf8.DecodeRune(b)
		switch {
		case r == escape:
			if n = sequenceLength(b); n == 0 {
				s.partial = append([]byte(nil), b...)
				return text, answers
			}
			answers = append(answers, s.sequence(string(b[1:n]))...)
		case r == '\n' || r == '\r':
			s.left, text = true, append(text, '\n')
		case r > ' ' && !unicode.IsSpace(r) && !unicode.IsControl(r):
			if s.left {
				s.row, s.left = s.row[:0], false
			}
			if len(s.row) >= 2*maxRow {
				s.row = append(s.row[:0], s.row[maxRow:]...)
			}
			s.row = append(s.row, b[:n]...)
			text = append(text, b[:n]...)
		}
		b = b[n:]
	}
	s.partial = append([]byte(nil), b...)
	return text, answers
}

// sequence follows one escape sequence, and returns the answer to it, if any.
func (s *screen) sequence(body string) string {
	switch body {
	case "[6n":
		return "\x1b[1;1R"
	case "[5n":
		return "\x1b[0n"
	case "[c", "[0c":
		return "\x1b[?1;2c"
	case "[2K":
		s.left = true
	}
	if strings.HasPrefix(body, "[") && strings.HasSuffix(body, "H") {
		s.left = true
	}
	return ""
}

// checksum identifies the last row, in too few bits to give its text away.
func (s *screen) checksum() uint16 {
	return uint16(crc32.ChecksumIEEE(s.row) & 0xffff)
}

// prompt returns the row that the cursor is on, if that has any text.
func (s *screen) prompt() string {
	if s.left {
		return ""
	}
	return string(s.row)
}

var secretPrompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)((?i:pass(word|phrase|code)|secret|token|api[_-]?key)|PIN).{0,40}:$`)
})

// asksForSecret reports whether a row of text, less its spaces, reads like a
// password prompt.
func asksForSecret(text string) bool { return secretPrompt().MatchString(text) }

var passwordPrompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^.{0,40}(password|passphrase|api[_-]?key)(for.{0,60}|\(.{0,60}\))?:$`)
})

// asksForPassword is a stricter asksForSecret, sure enough to outweigh an echo.
func asksForPassword(row string) bool { return passwordPrompt().MatchString(row) }
