package citation

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

type qualifierPatterns struct{ month, periodAfter, periodBefore *regexp.Regexp }

var qualifierSyntax = sync.OnceValue(func() qualifierPatterns {
	return qualifierPatterns{
		// The second group makes it a part of a name.
		month: regexp.MustCompile(`\b(?i:in|by|from|until|since|of|through|starting|starts|beginning|begins|before|after|early|mid|late|next|last|this)[ -]\**` +
			`(January|February|March|April|May|June|July|August|September|October|November|December)\b(['’]s| \p{Lu}\p{Ll})?`),
		periodAfter: regexp.MustCompile(`(?i)^ ?(?:(?:/ ?|(?:a|per|each|every) )(week|wk|month|mo|quarter|year|yr|annum)|(week|month|quarter|year|annual)ly)\b` +
			`( (?:ago|later|earlier|before|after)\b)?`),
		periodBefore: regexp.MustCompile(`(?i)(?:^|\s)(weekly|monthly|quarterly|yearly|annual)(?: \w+){1,2}(?: of| is|:) $`),
	}
})

// bareMonths returns the months that text names outside its dates, as in "it starts in August".
func bareMonths(text string, dated []fact) []fact {
	var (
		months []fact
		named  [13]bool
	)
	for _, f := range dated {
		for _, d := range f.dates {
			named[d.month] = true
		}
	}
	for _, m := range qualifierSyntax().month.FindAllStringSubmatch(text, -1) {
		if n := monthOf(m[1]); m[2] == "" && !named[n] {
			months, named[n] = append(months, fact{kind: month, text: m[1], value: float64(n)}), true
		}
	}
	return months
}

// period returns the stretch of time that an amount is for, or "" if it names none.
func (f fact) period() string {
	syntax, word := qualifierSyntax(), ""
	if m := syntax.periodAfter.FindStringSubmatch(f.after); m != nil && m[3] == "" {
		word = cmp.Or(m[1], m[2])
	} else if m := syntax.periodBefore.FindStringSubmatch(f.before); m != nil {
		word = m[1]
	}
	switch firstRune(strings.ToLower(word)) {
	case 'w':
		return "week"
	case 'm':
		return "month"
	case 'q':
		return "quarter"
	case 'y', 'a':
		return "year"
	}
	return ""
}

// otherPeriod returns the period for which the lines have the amount f, if it is never f's own.
func (p part) otherPeriod(f fact) string {
	if f.kind != money && f.kind != number {
		return ""
	}
	claimed, other := f.period(), ""
	for _, s := range p.lines.facts {
		if claimed != "" && f.agrees(s) {
			if other = s.period(); other == "" || other == claimed {
				return ""
			}
		}
	}
	return other
}

// strayYear reports whether the date f has a year that the lines do not give,
// and that does not follow from the date of their file.
func (p part) strayYear(f fact) bool {
	const mostMonths = 6 // "January 15", said in December, is in the next year
	if f.kind != day || f.dates[0].year == 0 || p.lines.has(fact{kind: year, value: float64(f.dates[0].year)}) {
		return false
	}
	dated := false
	for _, cited := range p.passages {
		for _, s := range cited.heading().facts {
			for _, written := range s.dates {
				if slices.ContainsFunc(f.dates, func(d date) bool {
					apart := 12*(d.year-written.year) + d.month - written.month
					return d.year == written.year || max(apart, -apart) <= mostMonths
				}) {
					return false
				}
				dated = dated || written.year != 0
			}
		}
	}
	return dated
}

// sameSubject reports whether two figures follow the same words, as in "Emma is 9" and "Emma is 11".
func (f fact) sameSubject(s fact) bool {
	const words = 2
	a, b := strings.Fields(wording(f.before)), strings.Fields(wording(s.before))
	return len(a) >= words && len(b) >= words && slices.Equal(a[len(a)-words:], b[len(b)-words:]) &&
		!hasWords(f.after[:min(len(f.after), len(" a"))])
}
