package lookup

import (
	"bytes"
	"strings"
)

// A stem is what the forms of an English word share. Its text starts each of
// them, so that a plain search for it finds every place worth a closer look.
type stem struct {
	text    []byte
	silentE bool // tells note and noted from not
}

func (s stem) equal(other stem) bool {
	return s.silentE == other.silentE && bytes.Equal(s.text, other.text)
}

// shortest is the least that a stem keeps of a word.
const shortest = 3

// stemOf returns the stem of a folded word.
func stemOf(word []byte) stem {
	cut := func(suffix string, keep int, notAfter string) bool {
		n := len(word) - len(suffix)
		if n < keep || word[n] != suffix[0] || string(word[n:]) != suffix || strings.IndexByte(notAfter, word[n-1]) >= 0 {
			return false
		}
		word = word[:n]
		return true
	}
	cut("s", shortest, "su") // not of class or bonus
	singular := len(word)
	for more := true; more; {
		more = cut("e", shortest, "") || cut("ed", shortest, "") || cut("ing", shortest, "") ||
			cut("ly", 4, "ip") || cut("ment", 4, "") || cut("ion", 5, "")
	}
	n := len(word)
	switch {
	case cut("y", shortest, "aeou"), cut("i", shortest, "aeou"):
	case n > shortest && word[n-1] == word[n-2] && isLower(word[n-1]):
		word = word[:n-1]
	case n == shortest && n < singular:
		return stem{word, !isVowel(word[0]) && isVowel(word[1]) && strings.IndexByte("aeiouwxy", word[2]) < 0}
	}
	return stem{text: word}
}

func isVowel(c byte) bool { return strings.IndexByte("aeiou", c) >= 0 }
