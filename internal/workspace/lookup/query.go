// Package lookup ranks the lines of many files by how well they answer a query
// of plain words. It keeps no index: a Scanner looks at each text once, and Rank
// joins what the scanners found. The order depends only on the paths and texts.
package lookup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxTerms bounds the words and phrases of a query, not counting stop words.
const MaxTerms = 64

// A Query is what to look for. It is safe for concurrent use.
type Query struct {
	terms   []term
	quoted  termSet // a line must have one of these, if there are any
	figures bool    // some term has a digit
}

// A term is a word, or several that must stand together.
type term []stem

// A termSet has a bit for each of a query's terms.
type termSet uint64

// Parse reads a query: words, of which a line may have any, and "quoted phrases",
// of which it must have one. Stop words count only if there is nothing else.
func Parse(query string) (*Query, error) {
	var phrases, words, stops []term
	parts := strings.Split(strings.NewReplacer("“", `"`, "”", `"`).Replace(query), `"`)
	for i, part := range parts {
		if closed := i%2 == 1 && i < len(parts)-1; closed {
			if phrase := stems(split(part)); phrase != nil {
				phrases = append(phrases, phrase)
			}
			continue
		}
		for field := range strings.FieldsSeq(part) {
			for _, group := range groups(split(field)) {
				if len(group) == 1 && isStopWord(group[0]) {
					stops = append(stops, stems(group))
				} else {
					words = append(words, stems(group))
				}
			}
		}
	}
	if len(phrases)+len(words) == 0 {
		words = stops
	}
	q := &Query{}
	for i, t := range slices.Concat(phrases, words) {
		if slices.ContainsFunc(q.terms, func(other term) bool { return slices.EqualFunc(t, other, stem.equal) }) {
			continue
		}
		if len(q.terms) == MaxTerms {
			return nil, fmt.Errorf("the query has more than %d words; keep those that matter most", MaxTerms)
		}
		if i < len(phrases) {
			q.quoted |= 1 << len(q.terms)
		}
		q.terms = append(q.terms, t)
		q.figures = q.figures || slices.ContainsFunc(t, func(s stem) bool { return slices.ContainsFunc(s.text, isDigit) })
	}
	if len(q.terms) == 0 {
		return nil, errors.New("the query has no word or number; it is plain words, not a regular expression")
	}
	return q, nil
}

// split returns the folded words of a piece of a query.
func split(piece string) []string {
	var f folded
	f.set([]byte(piece), true)
	var words []string
	for start, end := f.word(0); start < end; start, end = f.word(end) {
		cents := start > 1 && f.lower[start-1] == '.' && isDigit(f.lower[start-2]) && bytes.Equal(f.lower[start:end], []byte("00"))
		if !cents {
			words = append(words, string(f.lower[start:end]))
		}
	}
	return words
}

// groups makes terms of words that no space parted. Numbers stay together, as in
// 2025-05-14 and 6.5, and the characters of a script without spaces go in pairs.
func groups(words []string) (terms [][]string) {
	for len(words) > 0 {
		n := 1
		for n < len(words) && (isNumber(words[0]) && isNumber(words[n]) || isCharacter(words[0]) && isCharacter(words[n])) {
			n++
		}
		if n > 1 && isCharacter(words[0]) {
			for i := range n - 1 {
				terms = append(terms, words[i:i+2])
			}
		} else {
			terms = append(terms, words[:n])
		}
		words = words[n:]
	}
	return terms
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

func isCharacter(word string) bool { return strings.ContainsFunc(word, isUnspaced) }

func stems(words []string) (t term) {
	for _, word := range words {
		t = append(t, stemOf([]byte(word)))
	}
	return t
}

func isStopWord(word string) bool {
	const all = " a about an and any are as at be been but by can did do does for from had has have he her his how i" +
		" if in into is it its me my of on or our s she so t than that the their them there these they this to" +
		" was we were what when where which who whom why with would you your "
	return strings.Contains(all, " "+word+" ")
}
