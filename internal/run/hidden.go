package run

import (
	"unicode"
	"unicode/utf8"
)

// Hidden reports whether a character of recorded text could act on a terminal, or
// hide or reorder text, so that a front end must spell it out. Newline and tab cannot.
func Hidden(r rune) bool {
	switch {
	case r < utf8.RuneSelf:
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	case r == 0x200b, r == 0xfeff, r >= 0x2060 && r <= 0x2064: // spaces and operators of no width
		return true
	case r >= 0xe0000 && r <= 0xe007f: // tags, which spell invisible ASCII
		return true
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
