package citation

import (
	"strings"
	"unicode"
)

// anchor stands for a bracket in the prose from which claims are cut.
const anchor = "\x00"

// Parse returns the citations in text, in order. Those in code spans and
// fenced code are examples, and are left out. One that cannot be read is
// returned with no lines, and Check calls it Malformed.
func Parse(text string) []Citation {
	var all []Citation
	for _, c := range parseClaims(text) {
		for _, part := range c.clauses {
			all = append(all, part.cited...)
		}
	}
	return all
}

// parseClaims returns the claims that have citations, in order.
func parseClaims(text string) []claim {
	var (
		claims        []claim
		uncited       string // the last sentence of the block before, if it cites nothing
		line, counted = 1, 0
	)
	for _, b := range blocks(text) {
		prose, brackets := lift(text[b.start:b.end])
		for _, cited := range brackets {
			start := b.start + cited[0].Start
			line, counted = line+strings.Count(text[counted:start], "\n"), start
			for i := range cited {
				cited[i].Line, cited[i].Start, cited[i].End = line, start, b.start+cited[i].End
			}
		}
		parts, entry := []string{prose}, ""
		switch {
		case b.listsFiles:
			parts[0], entry = strings.Repeat(anchor, len(brackets)), strings.ReplaceAll(prose, anchor, " ")
		case b.kind == row:
			parts[0] = dropRowNumber(prose)
		case b.kind == item:
			parts = joinUncited(sentences(prose))
		case b.kind == paragraph && len(brackets) > 0 && !hasWords(prose):
			parts[0] = uncited + " " + prose // as below a block quotation
		case b.kind == paragraph:
			parts = sentences(prose)
		}
		for _, part := range parts {
			n := strings.Count(part, anchor)
			if uncited = ""; n > 0 {
				c := newClaim(part, brackets[:n])
				c.entry = entry
				claims, brackets = append(claims, c), brackets[n:]
			} else if b.kind != heading {
				uncited = part
			}
		}
	}
	return claims
}

// lift takes the brackets, and Mark's notes on them, out of a block. It returns
// the prose with an anchor for each, and each one's citations.
func lift(text string) (string, [][]Citation) {
	var (
		prose    strings.Builder
		brackets [][]Citation
		done     int
	)
	text = strings.ReplaceAll(text, anchor, " ")
	spans := codeSpans(text)
	for i := 0; i < len(text); {
		if text[i] == '`' {
			i = max(spans[i], i+1)
			continue
		}
		cited, length := readBracket(text[i:])
		if cited == nil {
			i++
			continue
		}
		for j := range cited {
			cited[j].Start, cited[j].End = i, i+length
		}
		brackets = append(brackets, cited)
		prose.WriteString(text[done:i] + anchor)
		i += length + noteLength(text[i+length:])
		done = i
	}
	return prose.String() + text[done:], brackets
}

// readBracket returns the citations of the bracket with which text starts, if
// it does, and its length. One that is never closed has a citation with no lines.
func readBracket(text string) ([]Citation, int) {
	if text[0] != '[' {
		return nil, 0
	}
	opener := targetSyntax().opener
	from := len(opener.FindString(text))
	if from == 0 {
		return nil, 0
	}
	for i, depth := from, 1; i < len(text) && noteLength(text[i:]) == 0; i++ {
		if text[i] == '[' {
			if depth++; opener.MatchString(text[i:]) {
				break
			}
		} else if text[i] == ']' {
			if depth--; depth == 0 {
				return ParseTargets(text[from:i]), i + 1 + linkLength(text[i+1:])
			}
		}
	}
	target := text[from:]
	if end := strings.IndexAny(target, "[\n"); end >= 0 {
		target = target[:end]
	}
	target = strings.TrimRightFunc(target, unicode.IsSpace)
	return []Citation{{Target: strings.TrimSpace(target)}}, from + len(target)
}

// linkLength is the length of the "(address)" with which text starts, or 0.
func linkLength(text string) int {
	if !strings.HasPrefix(text, "(") {
		return 0
	}
	if end := strings.IndexAny(text, ") \n["); end > 0 && text[end] == ')' {
		return end + 1
	}
	return 0
}

// dropRowNumber removes a first cell that only counts the rows.
func dropRowNumber(prose string) string {
	first, rest, _ := strings.Cut(strings.TrimPrefix(prose, "|"), "|")
	if first = strings.Trim(first, " .#"); len(first) <= 2 && strings.Trim(first, "0123456789") == "" {
		return rest
	}
	return prose
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func hasWords(text string) bool { return strings.ContainsFunc(text, isWordy) }
