package markup

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// The classes of coloured text.
const (
	classComment = "m-com"
	classString  = "m-str"
	classNumber  = "m-num"
	classKeyword = "m-kw"
	className    = "m-key"
)

// A syntax is enough of a language to colour its comments, strings, numbers and
// keywords. Chroma's full lexers would add some 15 ms to the start of every command.
type syntax struct {
	// pairs enclose comments and strings. The first that fits is taken.
	pairs    []pair
	keywords []string
	anyCase  bool
	// bare marks a language whose text needs no quotes, so that a comment or a
	// string does not start within a word, and a word may hold dashes and dots.
	bare bool
	// assign, if not 0, makes a name of the word or string before it.
	assign byte
}

// A pair is how a comment or a string starts and ends.
type pair struct {
	class       string
	open, close string
	// escapes says that a backslash takes the next character with it.
	escapes bool
	// long says that it may hold newlines.
	long bool
}

// tokens splits text into pieces with their classes, which are empty for plain
// text. A nil syntax colours nothing.
func (s *syntax) tokens(text string) iter.Seq2[string, string] {
	return func(yield func(class, token string) bool) {
		done := 0
		for at := 0; s != nil && at < len(text); {
			class, size := s.next(text, at)
			if class != "" {
				if !yield("", text[done:at]) || !yield(class, text[at:at+size]) {
					return
				}
				done = at + size
			}
			at += size
		}
		yield("", text[done:])
	}
}

// next returns the class and size of what starts at an offset.
func (s *syntax) next(text string, at int) (class string, size int) {
	rest := text[at:]
	if i := slices.IndexFunc(s.pairs, func(p pair) bool { return s.opens(p, text, at) }); i >= 0 {
		class, size = s.pairs[i].class, s.pairs[i].size(rest)
	} else if size = s.wordSize(rest); size > 0 {
		class = s.wordClass(rest[:size])
	} else {
		return "", 1
	}
	if class != classComment && s.assigns(rest[size:]) {
		class = className
	}
	return class, size
}

func (s *syntax) opens(p pair, text string, at int) bool {
	switch {
	case !strings.HasPrefix(text[at:], p.open):
		return false
	case !s.bare || at == 0:
		return true
	case p.class == classComment:
		return text[at-1] <= ' '
	}
	return !isLetter(text[at-1]) && text[at-1] != '\\'
}

// size returns the length of the comment or string at the start of text.
func (p pair) size(text string) int {
	for i := len(p.open); i < len(text); i++ {
		switch {
		case text[i] == '\n' && !p.long:
			return i
		case strings.HasPrefix(text[i:], p.close):
			return i + len(p.close)
		case text[i] == '\\' && p.escapes:
			i++
		}
	}
	return len(text)
}

func (s *syntax) wordSize(text string) int {
	for i := range len(text) {
		c := text[i]
		joins := i > 0 && (c == '.' && isDigit(text[0]) || s.bare && strings.IndexByte("-./", c) >= 0)
		if !isLetter(c) && !isDigit(c) && !joins {
			return i
		}
	}
	return len(text)
}

func (s *syntax) wordClass(word string) string {
	if s.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case isDigit(word[0]) && (!s.bare || strings.Trim(word, "0123456789.") == ""):
		return classNumber
	case slices.Contains(s.keywords, word):
		return classKeyword
	}
	return ""
}

// assigns reports whether text starts with the sign that gives a name its value.
func (s *syntax) assigns(text string) bool {
	text = strings.TrimPrefix(text, " ")
	return s.assign != 0 && text != "" && text[0] == s.assign && !strings.HasPrefix(text, "://")
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// isLetter takes every byte of a longer character for a letter, so none is split.
func isLetter(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == '_' || c >= utf8.RuneSelf
}
