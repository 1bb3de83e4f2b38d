package citation

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// maxClaim is the most characters that Citation.Claim holds. The whole claim is checked.
const maxClaim = 1000

// A claim is a sentence, list item or table row, cut at its citations.
type claim struct {
	clauses []clause
	tail    string // what follows the last citation
	entry   string // the words of an entry in a list of sources, whose one clause has none
	asides  []aside
}

// A clause is a part of a claim with the citations that directly follow it.
type clause struct {
	text  string
	cited []Citation
}

// newClaim makes a claim of prose that has an anchor for each of the brackets.
func newClaim(prose string, brackets [][]Citation) claim {
	parts := strings.Split(prose, anchor)
	c := claim{tail: parts[len(brackets)]}
	for i, cited := range brackets {
		between := strings.TrimSpace(parts[i])
		if i == 0 || hasWords(between) && between != "and" {
			c.clauses = append(c.clauses, clause{text: parts[i]})
		} else {
			parts[i] = ""
		}
		last := &c.clauses[len(c.clauses)-1]
		last.cited = append(last.cited, cited...)
		parts[i] = strings.TrimRight(parts[i], " \t\r\n\\")
	}
	text := strings.ReplaceAll(strings.Join(parts, ""), "\n>", "\n")
	text = strings.Trim(strings.Join(strings.Fields(strings.ReplaceAll(text, " ()", "")), " "), "| ")
	if !hasWords(text) {
		text = ""
	}
	text = shorten(text, maxClaim)
	for _, part := range c.clauses {
		for i := range part.cited {
			part.cited[i].Claim = text
		}
	}
	return c
}

type sentencePatterns struct{ closing, abbreviation, label *regexp.Regexp }

var sentenceSyntax = sync.OnceValue(func() sentencePatterns {
	return sentencePatterns{
		// What still belongs to a sentence after its full stop.
		closing: regexp.MustCompile(`^[.!?]*["”’')*_]*(?:` + footnoteMark + `)*(?:[\s>,;(*_\\—–-]*\x00[).*_]*)*`),
		abbreviation: regexp.MustCompile(`(?:^|[^\pL\d&/'’-])(?:\p{Lu}|\pL\.\pL|Mrs?|Ms|Dr|Prof|St|Mt|[JS]r|Inc|Ltd|Co|Corp|No|` +
			`(?i:vs|cf|approx|ca|est|incl|acct|fig|pp?)|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)$`),
		label: regexp.MustCompile(`^(?:(?:\*\*)?\p{Lu}[\pL\d ()/'-]{0,30}(?:\*\*)?|[a-z_]{1,20}):[\s*]`),
	}
})

// sentences cuts prose into sentences, each with the anchors that follow its
// full stop. None ends inside a quotation.
func sentences(prose string) []string {
	var (
		all         []string
		start, line int
		wordless    int // the sentence has no word before this
		quoted      = quotations(prose)
	)
	for i := 0; i < len(prose); i++ {
		for len(quoted) > 0 && quoted[0].end <= i {
			quoted = quoted[1:]
		}
		end := 0
		switch prose[i] {
		case '.', '!', '?':
			var ends bool
			if end, ends = fullStop(prose, i); !ends {
				i, end = end-1, 0
			}
		case '\n':
			if endsLine(prose[line:i], prose[i+1:]) {
				end = i + 1
			}
			line = i + 1
		}
		if end > 0 && (len(quoted) == 0 || i < quoted[0].start || end > quoted[0].end) {
			if hasWords(prose[wordless:end]) {
				all, start = append(all, prose[start:end]), end
			}
			i, wordless = end-1, end
		}
	}
	if rest := prose[start:]; strings.TrimSpace(rest) != "" {
		all = append(all, rest)
	}
	return all
}

// fullStop reports whether the mark at prose[at] ends a sentence, and where
// what belongs to the mark ends.
func fullStop(prose string, at int) (end int, ends bool) {
	syntax := sentenceSyntax()
	end = at + len(syntax.closing.FindString(prose[at:]))
	rest := strings.TrimLeftFunc(prose[end:], unicode.IsSpace)
	next, _ := utf8.DecodeRuneInString(rest)
	const longestAbbreviation = 8
	switch {
	case unicode.IsLower(next):
		return end, false
	case strings.Contains(prose[at:end], anchor):
		return end, true
	case len(rest) == len(prose[end:]), strings.HasPrefix(prose[at:], ".."):
		return end, false
	}
	return end, prose[at] != '.' || !syntax.abbreviation.MatchString(last(prose[:at], longestAbbreviation))
}

// endsLine reports whether the break after line parts two statements, as in a
// run of "Name: value" lines, and does not just wrap one.
func endsLine(line, rest string) bool {
	const narrowestWrap = 50
	line, rest = strings.TrimSuffix(line, "\r"), strings.TrimLeft(rest, " \t>")
	next, _ := utf8.DecodeRuneInString(rest)
	if strings.HasPrefix(strings.TrimLeft(rest, "(—–- "), anchor) {
		return false
	}
	return strings.HasSuffix(line, "  ") || strings.HasSuffix(line, `\`) || sentenceSyntax().label.MatchString(rest) ||
		unicode.IsUpper(next) && (len(line) < narrowestWrap || strings.HasSuffix(line, anchor))
}

// joinUncited joins each sentence of a list item that cites nothing to the next.
func joinUncited(sentences []string) []string {
	var joined []string
	from := 0
	for i, s := range sentences {
		if strings.Contains(s, anchor) || i == len(sentences)-1 {
			joined, from = append(joined, strings.Join(sentences[from:i+1], "")), i+1
		}
	}
	return joined
}
