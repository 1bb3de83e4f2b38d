package console

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	ctrlC     = 0x03
	ctrlD     = 0x04
	ctrlZ     = 0x1a
	escape    = 0x1b
	ctrlSlash = 0x1c
	del       = 0x7f

	// maxSequence bounds an escape sequence; a longer one is taken for text.
	maxSequence = 4096
)

type keyKind uint8

const (
	keyText       keyKind = iota // a character
	keyControl                   // an arrow, a tab and the like
	keyErase                     // backspace
	keyEnter                     // ends a line, as Ctrl-D does too
	keyInterrupt                 // Ctrl-C or Ctrl-\
	keySuspend                   // Ctrl-Z
	keyPasteStart                // the terminal's mark before pasted text
	keyPasteEnd                  // and after it
	keyReport                    // not typing: a reply to a query, the mouse, a key's release
)

// A key is one unit of what a terminal sends.
type key struct {
	kind keyKind
	char rune
	data []byte
}

// scanKey reads the first key of b. It reports false if b ends within it.
func scanKey(b []byte) (key, bool) {
	if len(b) == 0 || !utf8.FullRune(b) {
		return key{}, false
	}
	if b[0] != escape {
		r, n := utf8.DecodeRune(b)
		return key{kindOf(r), r, b[:n]}, true
	}
	n := sequenceLength(b)
	if n == 0 {
		return key{}, false
	}
	k := key{kind: keyControl, data: b[:n]}
	switch {
	case n > 2 && b[1] == '[':
		k.kind, k.char = kindOfCSI(string(b[2:n-1]), b[n-1])
	case n > 2 && opensString(b[1]):
		k.kind = keyReport
	}
	return k, true
}

func kindOf(r rune) keyKind {
	switch r {
	case '\r', '\n', ctrlD:
		return keyEnter
	case ctrlC, ctrlSlash:
		return keyInterrupt
	case ctrlZ:
		return keySuspend
	case del, '\b':
		return keyErase
	}
	if unicode.IsControl(r) {
		return keyControl
	}
	return keyText
}

func kindOfCSI(params string, final byte) (keyKind, rune) {
	fields := strings.Split(params, ";")
	switch {
	case params == "200" && final == '~':
		return keyPasteStart, 0
	case params == "201" && final == '~':
		return keyPasteEnd, 0
	case strings.ContainsAny(params, "?<>=$"), strings.IndexByte("RcntIO", final) >= 0,
		len(fields) > 1 && strings.HasSuffix(fields[1], ":3"):
		return keyReport, 0
	case final == 'u': // kitty's protocol: code;modifiers
		fields = append(fields, "1")
		return kindOfCode(fields[0], fields[1])
	case final == '~' && len(fields) == 3 && fields[0] == "27": // xterm's: 27;modifiers;code
		return kindOfCode(fields[2], fields[1])
	}
	return keyControl, 0
}

// kindOfCode classifies a key that a terminal spells as numbers.
func kindOfCode(code, modifiers string) (keyKind, rune) {
	const shift, control, locks = 1, 4, 64 | 128
	number := func(s string) int64 {
		s, _, _ = strings.Cut(s, ":")
		n, _ := strconv.ParseInt(s, 10, 32) // What is no number counts as none.
		return n
	}
	r, held := rune(number(code)), max(number(modifiers)-1, 0)&^locks
	switch {
	case unicode.Is(unicode.Co, r): // a function key
		return keyControl, 0
	case held == control && r < unicode.MaxASCII:
		return kindOf(r & 0x1f), 0
	case held == 0, held == shift && unicode.IsPrint(r):
		return kindOf(r), r
	}
	return keyControl, 0
}

func opensString(c byte) bool { return strings.IndexByte("]P_^X", c) >= 0 }

// sequenceLength measures the escape sequence at the start of b. It returns 0
// if b ends within it.
func sequenceLength(b []byte) int {
	if len(b) < 2 {
		return 0
	}
	body := b[2:min(len(b), maxSequence)]
	var end int // of the sequence's last byte in body, or -1
	switch c := b[1]; {
	case c == escape || c >= utf8.RuneSelf:
		return 1
	case c == '[':
		end = bytes.IndexFunc(body, func(r rune) bool { return r < 0x20 || r >= 0x40 })
	case opensString(c):
		end = bytes.IndexAny(body, "\a\x1b")
		if end >= 0 && body[end] == escape {
			end++
		}
	case strings.IndexByte("O()*+#", c) >= 0: // One more byte follows.
	default:
		return 2
	}
	switch {
	case end >= 0 && end < len(body):
		return 2 + end + 1
	case len(b) >= maxSequence:
		return 2
	}
	return 0
}
