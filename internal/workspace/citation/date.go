package citation

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A date has 0 for a year or day that was not given.
type date struct{ year, month, day int }

// agrees reports whether a source's s may be the date that a claim gives as d.
func (d date) agrees(s date) bool {
	return d.month == s.month && (d.day == 0 || d.day == s.day) && (d.year == 0 || s.year == 0 || d.year == s.year)
}

const (
	monthNames = `jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?`
	dayNames   = `first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|thirteenth|fourteenth|fifteenth|` +
		`sixteenth|seventeenth|eighteenth|nineteenth|twentieth`
)

// dateForms are tried in order. Their groups are the year, the month, the day
// and the last day of a range; a and b are day and month in either order.
var dateForms = sync.OnceValue(func() []*regexp.Regexp {
	parts := strings.NewReplacer(
		"YEAR", `(?P<year>(?:19|20)\d\d)`,
		"MONTH", `(?P<month>`+monthNames+`)\b\.?`,
		"DAY", `(?P<day>\d\d?(?:st|nd|rd|th)?|(?:twenty[- ]|thirty[- ])?(?:`+dayNames+`)|thirtieth)`,
		"LAST", `(?:[-–](?P<last>\d\d?)(?:st|nd|rd|th)?\b)?`,
	)
	var forms []*regexp.Regexp
	for _, form := range []string{
		`\bYEAR[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:T|\b)`,
		`\bYEAR(?P<month>\d\d)(?P<day>\d\d)(?:T\d+Z?)?\b`,
		`\b(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.]YEAR\b`,
		`\b(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<year>\d\d)\b`,
		`\bMONTH\s+(?:the\s+)?DAY\bLAST(?:,?\s+YEAR\b)?`,
		`\bDAYLAST(?:\s+of\s+|[ -])MONTH(?:,?[\s-]YEAR\b)?`,
		`\bMONTH,?\s+(?:of\s+)?YEAR\b`,
		`\bYEAR-(?P<month>\d\d)\b`,
		`\b(?P<month>\d\d?)/YEAR\b`,
		`\b(?P<a>\d\d?)/(?P<b>\d\d?)\b`,
	} {
		forms = append(forms, regexp.MustCompile("(?i)"+parts.Replace(form)))
	}
	return forms
})

var clockForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b([012]?\d)(?::([0-5]\d)(?::\d\d(?:\.\d+)?)?(?:Z|\s?[ap]\.?m)?|\s?[ap]\.?m|\so['’]clock)\b`)
})

// takeDates returns the dates and times of day in text, and blanks them.
func takeDates(text []byte) []fact {
	var facts []fact
	original := string(text)
	nearDigits := around(original, func(word string) bool { return isDigit(word[0]) })
	nearMonths := around(original, func(word string) bool { return monthOf(word) > 0 })
	for _, form := range dateForms() {
		stretches := nearDigits
		if strings.Contains(form.String(), "jan") {
			stretches = nearMonths
		}
		for _, m := range findIn(form, text, stretches) {
			part := func(name string) string { return group(original, m, form.SubexpIndex(name)) }
			dates := readDate(part)
			verb := part("month") == "may" && part("year") == ""
			if len(dates) == 0 || verb || partOfFigure(text, m[0], m[1]) {
				continue
			}
			f := fact{kind: day, text: strings.TrimRight(original[m[0]:m[1]], ".T"), dates: dates, loose: part("a") != "" && part("year") == ""}
			facts = append(facts, f)
			if last := dayNumber(part("last")); last > 0 {
				f.dates = []date{{dates[0].year, dates[0].month, last}}
				facts = append(facts, f)
			}
			blank(text[m[0]:m[1]])
		}
	}
	for _, m := range findIn(clockForm(), text, nearDigits) {
		hour, _ := strconv.Atoi(group(original, m, 1))
		minute, _ := strconv.Atoi(group(original, m, 2))
		facts = append(facts, fact{kind: clock, text: original[m[0]:m[1]], value: float64(hour%12*60 + minute)})
		blank(text[m[0]:m[1]])
	}
	return facts
}

// readDate returns the dates that the parts of a match can mean.
func readDate(part func(name string) string) []date {
	y, _ := strconv.Atoi(part("year"))
	if len(part("year")) == 2 {
		y += 1900
		if y < 1950 {
			y += 100
		}
	}
	dates := []date{{y, monthNumber(part("month")), dayNumber(part("day"))}}
	if part("a") != "" {
		a, b := dayNumber(part("a")), dayNumber(part("b"))
		dates = []date{{y, a, b}, {y, b, a}}
	}
	hasDay := part("day") != "" || part("a") != ""
	return slices.DeleteFunc(dates, func(d date) bool { return d.month < 1 || d.month > 12 || d.day > 31 || hasDay && d.day == 0 })
}

func monthNumber(text string) int {
	if n, err := strconv.Atoi(text); err == nil || text == "" {
		return n
	}
	return monthOf(text)
}

// monthOf returns the month that word names or abbreviates, or 0.
func monthOf(word string) int {
	for m := time.January; m <= time.December && len(word) >= 3; m++ {
		if name := m.String(); len(word) <= len(name) && strings.EqualFold(name[:len(word)], word) {
			return int(m)
		}
	}
	return 0
}

func dayNumber(text string) int {
	text = strings.ToLower(text)
	if n, err := strconv.Atoi(strings.TrimRight(text, "stndrh")); err == nil || text == "" {
		return n
	}
	n := 0
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, "-", " ")) {
		switch word {
		case "twenty":
			n += 20
		case "thirty", "thirtieth":
			n += 30
		default:
			n += 1 + slices.Index(strings.Split(dayNames, "|"), word)
		}
	}
	return n
}

// partOfFigure reports whether what looks like a date starts or ends inside a
// figure or a time, as in "in May 20% went", "$5 March" or "24 June 10:30".
func partOfFigure(text []byte, start, end int) bool {
	digit := func(i int) bool { return i >= 0 && i < len(text) && isDigit(text[i]) }
	is := func(i int, set string) bool { return i >= 0 && i < len(text) && strings.IndexByte(set, text[i]) >= 0 }
	thousands := is(end, ",") && digit(end+1) && digit(end+2) && digit(end+3) && !digit(end+4) && !digit(end-3) && !is(end-3, "-/")
	return digit(start) && (is(start-1, "$") || is(start-1, "./:") && digit(start-2)) ||
		digit(end-1) && (is(end, "%") || is(end, ".:/") && digit(end+1) || thousands || bytes.HasPrefix(text[end:], []byte(" percent")))
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
