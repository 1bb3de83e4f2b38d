package lookup

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// word returns the bounds of the first word at or after an offset; they are equal if there is none.
func (f *folded) word(from int) (start, end int) {
	for start = from; start < len(f.lower) && !inWord(f.lower[start]); {
		start++
	}
	for end = start; end < len(f.lower) && inWord(f.lower[end]); {
		end++
	}
	return start, end
}

// hump reports whether a capital at an offset follows a small letter.
func (f *folded) hump(at int) bool { return isUpper(f.cased[at]) && isLower(f.cased[at-1]) }

// maxSuffix bounds what may follow a stem, so that a long run of letters costs no more than its length.
const maxSuffix = 16

// match returns where the word at start ends if it has the stem, and else -1.
func (f *folded) match(s stem, start int) int {
	if !bytes.HasPrefix(f.lower[start:], s.text) {
		return -1
	}
	for end := start + len(s.text); end-start <= len(s.text)+maxSuffix; end++ {
		last := end == len(f.lower) || !inWord(f.lower[end])
		if (last || f.hump(end)) && s.equal(stemOf(f.lower[start:end])) {
			return end
		}
		if last {
			break
		}
	}
	return -1
}

// find returns the first offset from the given one at which a term starts, or -1.
func (f *folded) find(t term, from int) int {
	for {
		i := likely(f.lower[from:], t[0].text)
		if i < 0 {
			return -1
		}
		start := from + i
		if (start == 0 || !inWord(f.lower[start-1]) || f.hump(start)) && f.has(t, start) {
			return start
		}
		from = start + 1
	}
}

// likely returns an offset before which text does not have word, or -1 if it has
// it nowhere. It tries eight places at a time for the word's first, middle and
// last byte, which in prose is several times as fast as bytes.Index.
func likely(text, word []byte) int {
	le, middle, last := binary.LittleEndian, len(word)/2, len(word)-1
	a, b, c := uint64(word[0])*ones, uint64(word[middle])*ones, uint64(word[last])*ones
	at := 0
	if n := len(text) - last; n >= 8 {
		as, bs, cs := text[:n], text[middle:][:n], text[last:][:n]
		for ; at <= n-8; at += 8 {
			differ := (le.Uint64(as[at:at+8:n]) ^ a) | (le.Uint64(bs[at:at+8:n]) ^ b) | (le.Uint64(cs[at:at+8:n]) ^ c)
			if zeros := (differ - ones) &^ differ & highs; zeros != 0 {
				return at + bits.TrailingZeros64(zeros)/8
			}
		}
	}
	if i := bytes.Index(text[at:], word); i >= 0 {
		return at + i
	}
	return -1
}

// has reports whether a term's words follow each other from start. They may wrap onto another line.
func (f *folded) has(t term, start int) bool {
	for _, s := range t {
		for start < len(f.lower) && !inWord(f.lower[start]) {
			start++
		}
		if start = f.match(s, start); start < 0 {
			return false
		}
	}
	return true
}
