package memory

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// parseTime returns a date as in "2025-05-14", and a moment with a zone as in
// RFC 3339. A time of day without a zone is taken as UTC.
func parseTime(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15:04:05 -0700", "2006-01-02T15:04:05 Z07:00"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.Format(time.RFC3339), nil
		}
	}
	words, found := dateWords(text), ""
	for _, layout := range []string{"2006 1 2", "20060102", "1 2 2006", "2 1 2006", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "2006 Jan 2"} {
		t, err := time.Parse(layout, words)
		if err != nil {
			continue
		}
		day := t.Format(time.DateOnly)
		if found != "" && found != day {
			return "", fmt.Errorf("%q could be %s or %s: write one of those", text, found, day)
		}
		found = day
	}
	if found == "" {
		return "", fmt.Errorf("%.40q is not a date: write it as YYYY-MM-DD", text)
	}
	return found, nil
}

const weekdays = " monday tuesday wednesday thursday friday saturday sunday"

// dateWords reduces "Wed, May 14th, 2025" to "may 14 2025".
func dateWords(text string) string {
	var words []string
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-/.,", r) }) {
		switch bare := strings.TrimRight(word, "stndrh"); {
		case len(word) >= 3 && strings.Contains(weekdays, " "+word):
		case word == "sept":
			words = append(words, "sep")
		case bare != "" && strings.Trim(bare, "0123456789") == "":
			words = append(words, bare)
		default:
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// parseExpiry is parseTime, with words for no expiry at all.
func parseExpiry(text string) (string, error) {
	if strings.EqualFold(text, "never") || strings.EqualFold(text, "none") {
		return "", nil
	}
	return parseTime(text)
}

// expired reports whether an expiry has passed. A date holds through that day in now's zone.
func expired(expires string, now time.Time) bool {
	if moment, err := time.Parse(time.RFC3339, expires); err == nil {
		return now.After(moment)
	}
	return expires != "" && now.Format(time.DateOnly) > expires
}

func timestamp(now time.Time) string { return now.UTC().Format(time.RFC3339) }
