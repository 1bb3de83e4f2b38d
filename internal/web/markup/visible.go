package markup

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/run"
)

// Visible returns text with a mark in place of each character that would hide
// itself or reorder others: ‹CR›, ‹ESC›, ‹U+202E›. What is not UTF-8 becomes
// U+FFFD. Newlines and tabs stay.
func Visible(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, run.Hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case !run.Hidden(r):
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
