package diff

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Ellipsis stands where [Fold] has left text out.
const Ellipsis = "…"

// Fold returns spans with each long Equal one cut down to about context
// characters on every side that touches a change, and at most one line break.
func Fold(spans []Span, context int) []Span {
	folded := slices.Clone(spans)
	for i, s := range spans {
		if s.Op != Equal {
			continue
		}
		var start, end string
		if i > 0 || len(spans) == 1 {
			start = leading(s.Text, context)
		}
		if i < len(spans)-1 {
			end = trailing(s.Text, context)
		}
		if len(s.Text)-len(start)-len(end) > context/2 {
			folded[i].Text = start + Ellipsis + end
		}
	}
	return folded
}

// leading returns the first n characters of text or fewer, up to a blank if one is near.
func leading(text string, n int) string {
	end, breaks := 0, 0
	for ; n > 0 && end < len(text) && breaks < 2; n-- {
		if text[end] == '\n' {
			breaks++
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	if blank := strings.LastIndexAny(text[:end], " \n"); blank >= end/2 {
		end = blank + 1
	}
	return text[:end]
}

// trailing is leading for the end of text.
func trailing(text string, n int) string {
	start, breaks := len(text), 0
	for ; n > 0 && start > 0 && breaks < 2; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
		if text[start] == '\n' {
			breaks++
		}
	}
	if blank := strings.IndexAny(text[start:], " \n"); blank >= 0 && blank <= (len(text)-start)/2 {
		start += blank
	}
	return text[start:]
}
