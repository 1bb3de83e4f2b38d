package markup

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible returns text with a mark in place of each character that would hide
// itself or reorder others: ␛ and its like for ASCII's controls, ⟨U+202E⟩ for
// the rest, and U+FFFD for what is not UTF-8. Newlines and tabs stay.
func Visible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case !hidden(r):
			out.WriteRune(r)
		case r < ' ':
			out.WriteRune('␀' + r)
		case r == 0x7f:
			out.WriteRune('␡')
		default:
			fmt.Fprintf(&out, "⟨%U⟩", r)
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
