package markup

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible returns text with a mark in place of each character that would hide
// itself or reorder others: ‹CR›, ‹ESC›, ‹U+202E›. What is not UTF-8 becomes
// U+FFFD. Newlines and tabs stay.
func Visible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case !hidden(r):
			out.WriteRune(r)
		case r == '\r':
			out.WriteString("‹CR›")
		case r == 0x1b:
			out.WriteString("‹ESC›")
		default:
			fmt.Fprintf(&out, "‹%U›", r)
		}
	}
	return out.String()
}

func hidden(r rune) bool {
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
