package investigator

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// checkRepo refuses any repository but r, which a model may name with or without its owner.
func checkRepo(r Repository, asked string) error {
	owner, name, err := parseName(asked)
	if err != nil {
		owner, name = "", strings.TrimSpace(asked)
	}
	wantOwner, wantName, owned := strings.Cut(r.Name(), "/")
	if !owned {
		wantOwner, wantName = owner, r.Name()
	}
	if strings.EqualFold(name, wantName) && (owner == "" || strings.EqualFold(owner, wantOwner)) {
		return nil
	}
	return fmt.Errorf("cannot read the repository %.100q: this investigation reads only %q", asked, r.Name())
}

// parseNumber reads a pull request's number from a JSON value: 7, "7", "#7" or "PR #7".
func parseNumber(id any) (int, error) {
	text := fmt.Sprint(id)
	if f, ok := id.(float64); ok {
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	digits := strings.TrimLeft(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "PR"), " #")
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("pr_id %.40q is not a pull request's number: give one that %s lists", text, toolPulls)
	}
	return int(n), nil
}

// parseSince reads a date, a time, or a span back from now. A time with no zone
// is in UTC, and empty text is the zero time.
func parseSince(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 UTC", "2006-01-02 15:04 UTC",
		time.DateTime, "2006-01-02 15:04", "2006-1-2", "2006/1/2", "20060102", "2006-01", "2006",
		"January 2, 2006", "January 2 2006", "2 January 2006", "January 2006",
		"Jan 2, 2006", "Jan 2 2006", "2 Jan 2006", "Jan 2006", time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT",
	} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	if t, ok := ago(strings.ToLower(text), now.UTC()); ok {
		return t, nil
	}
	return time.Time{}, fmt.Errorf(`since %.60q is not a date: write it as "2025-03-01", "2025-03-01T09:30:00Z" or "7 days ago"`, text)
}

// ago reads "today", "yesterday", "last week", "3 days ago", "36h" and their like.
func ago(text string, now time.Time) (time.Time, bool) {
	const day = 24 * time.Hour
	switch text {
	case "today":
		return now.Truncate(day), true
	case "yesterday":
		return now.Truncate(day).Add(-day), true
	}
	text = strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "last ")
	unit := strings.TrimLeft(text, "0123456789")
	n := 1
	if digits := strings.TrimSuffix(text, unit); digits != "" {
		count, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return time.Time{}, false
		}
		n = int(count)
	}
	switch strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(unit), "a "), "s") {
	case "h", "hour":
		return now.Add(-time.Duration(n) * time.Hour), true
	case "d", "day":
		return now.AddDate(0, 0, -n), true
	case "w", "week":
		return now.AddDate(0, 0, -7*n), true
	case "month":
		return now.AddDate(0, -n, 0), true
	case "y", "year":
		return now.AddDate(-n, 0, 0), true
	}
	return time.Time{}, false
}
