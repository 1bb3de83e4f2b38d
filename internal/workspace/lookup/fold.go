package lookup

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// folded is a text with the differences taken out that a search ignores. It has
// the same lines as the text, and outside ASCII only parts of words.
type folded struct {
	lower []byte
	cased []byte // lower with ASCII's capitals kept, which part riskTolerance
}

const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// set folds text. With figures, 1,500 becomes 1500 and 401(k) becomes 401k.
func (f *folded) set(text []byte, figures bool) {
	f.cased = f.cased[:0]
	for len(text) > 0 {
		n := asciiPrefix(text)
		f.cased = append(f.cased, text[:n]...)
		for text = text[n:]; len(text) > 0 && text[0] >= utf8.RuneSelf; {
			r, size := utf8.DecodeRune(text)
			if parts := norm.NFKD.Properties(text).Decomposition(); parts == nil || !decomposes(r) {
				f.cased = appendFolded(f.cased, r)
			} else {
				for _, part := range string(parts) {
					f.cased = appendFolded(f.cased, part)
				}
			}
			text = text[size:]
		}
	}
	if figures {
		f.cased = joinLetters(joinThousands(f.cased))
	}
	f.lower = slices.Grow(f.lower[:0], len(f.cased))[:len(f.cased)]
	toLower(f.lower, f.cased)
}

// decomposes is false of a sign such as ™, whose letters would join the word
// before it, and of kana, whose marks make other letters.
func decomposes(r rune) bool { return !unicode.IsSymbol(r) && !isUnspaced(r) }

func appendFolded(to []byte, r rune) []byte {
	switch {
	case r >= 0x300 && r <= 0x36f, r == 0xad: // accents, and the soft hyphen
		return to
	case r < utf8.RuneSelf:
		return append(to, byte(r))
	case r == 'ß':
		return append(to, "ss"...)
	case isUnspaced(r):
		return append(utf8.AppendRune(append(to, ' '), r), ' ')
	case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
		return utf8.AppendRune(to, unicode.ToLower(unicode.ToUpper(r)))
	}
	return append(to, ' ')
}

// isUnspaced reports whether r is of a script in which spaces do not mark every word.
func isUnspaced(r rune) bool {
	return r >= 0xe00 && (r < 0x2000 || r >= 0x2e80) && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer))
}

// asciiPrefix returns how many bytes of ASCII start text.
func asciiPrefix(text []byte) int {
	rest := text
	for len(rest) >= 32 {
		le := binary.LittleEndian
		if (le.Uint64(rest)|le.Uint64(rest[8:])|le.Uint64(rest[16:])|le.Uint64(rest[24:]))&highs != 0 {
			break
		}
		rest = rest[32:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// toLower copies text with ASCII's capitals made small, eight bytes at a time.
func toLower(to, text []byte) {
	at, n := 0, len(text)
	for to = to[:n]; at <= n-8; at += 8 {
		w := binary.LittleEndian.Uint64(text[at : at+8 : n])
		low := w &^ highs
		capitals := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ w & highs
		binary.LittleEndian.PutUint64(to[at:at+8:n], w|capitals>>2)
	}
	for i, c := range text[at:] {
		if isUpper(c) {
			c += 'a' - 'A'
		}
		to[at+i] = c
	}
}

// joinThousands drops, in place, each comma between a digit and exactly three more.
func joinThousands(text []byte) []byte {
	return dropAfterDigit(text, ',', func(rest []byte) (keep, drop int) {
		n := 0
		for n < len(rest) && n <= 3 && isDigit(rest[n]) {
			n++
		}
		if n != 3 {
			return -1, 0
		}
		return 0, 0
	})
}

// joinLetters drops, in place, the brackets of a single letter that follows a digit.
func joinLetters(text []byte) []byte {
	return dropAfterDigit(text, '(', func(rest []byte) (keep, drop int) {
		if len(rest) < 2 || rest[1] != ')' || !isLower(rest[0]|0x20) {
			return -1, 0
		}
		return 1, 1
	})
}

// dropAfterDigit asks judge about what follows each sign that follows a digit.
// Unless keep is negative the sign goes, the next keep bytes stay, and drop more go.
func dropAfterDigit(text []byte, sign byte, judge func(rest []byte) (keep, drop int)) []byte {
	out, copied := text[:0], 0
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], sign)
		if i < 0 {
			return append(out, text[copied:]...)
		}
		at += i + 1
		if at-1 == copied || !isDigit(text[at-2]) {
			continue
		}
		if keep, drop := judge(text[at:]); keep >= 0 {
			out = append(append(out, text[copied:at-1]...), text[at:at+keep]...)
			at += keep + drop
			copied = at
		}
	}
}

func isDigit(c byte) bool { return c-'0' < 10 }
func isLower(c byte) bool { return c-'a' < 26 }
func isUpper(c byte) bool { return c-'A' < 26 }

// inWord reports whether a byte of a folded text in small letters is part of a word.
func inWord(c byte) bool { return isLower(c) || isDigit(c) || c >= utf8.RuneSelf }
