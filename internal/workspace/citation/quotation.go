package citation

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A span is a range of offsets in a text.
type span struct{ start, end int }

// quotations returns the outermost quotations in text, less their marks.
func quotations(text string) []span {
	var (
		all            []span
		double, single = -1, -1 // where the open quotation of each kind starts
		before         = ' '
	)
	for i, r := range text {
		switch r {
		case '"', '“', '”', '„', '«', '»':
			if double >= 0 {
				all, double = append(all, span{double, i}), -1
			} else if !isWordy(before) && r != '”' {
				double, single = i+len(string(r)), -1
			}
		case '\'', '‘', '’':
			end := i + len(string(r))
			switch after := firstRune(text[end:]); {
			case double >= 0:
			case single >= 0 && !isWordy(after):
				all, single = append(all, span{single, i}), -1
			case r != '’' && (unicode.IsSpace(before) || before == '(') && unicode.IsLetter(after):
				single = end
			}
		}
		before = r
	}
	return all
}

func firstRune(text string) rune {
	for _, r := range text {
		return r
	}
	return ' '
}

// omission matches what a quoter leaves out or puts in.
var omission = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`…|\. ?\. ?\.|\[[^\[\]]*\]`) })

// quotes reports whether source, which wording has made, has the parts of a
// quotation in their order.
func quotes(source, quotation string) bool {
	if strings.Contains(source, wording(quotation)) {
		return true
	}
	for _, part := range omission().Split(quotation, -1) {
		part = strings.TrimSuffix(wording(part), " ")
		at := strings.Index(source, part+" ")
		if at < 0 {
			return false
		}
		source = source[at+len(part):]
	}
	return true
}

// wording reduces text to its words in lower case, with a space on either side of each.
func wording(text string) string {
	text = strings.NewReplacer("'", "", "’", "", "*", "", `\n`, " ").Replace(strings.ToLower(norm.NFKC.String(text)))
	words := strings.FieldsFunc(text, func(r rune) bool { return !isWordy(r) })
	if len(words) == 0 {
		return " "
	}
	return " " + strings.Join(words, " ") + " "
}
