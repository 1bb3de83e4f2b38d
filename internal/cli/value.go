package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retake/retake/internal/textfile"
)

// maxValue bounds a value read from a file.
const maxValue = 16 << 20

// bytesValue returns a flag's value: a file's bytes if it is written @FILE.
// "@@" at the start stands for "@".
func bytesValue(value string) (data []byte, fromFile bool, err error) {
	path, ok := strings.CutPrefix(value, "@")
	if !ok || path == "" {
		return []byte(value), false, nil
	}
	if path[0] == '@' {
		return []byte(path), false, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, true, fmt.Errorf("%w (for text that starts with @, write @@)", err)
	}
	defer f.Close()
	if data, err = io.ReadAll(io.LimitReader(f, maxValue+1)); len(data) > maxValue {
		err = fmt.Errorf("%s is larger than the limit of %d MB", path, maxValue>>20)
	}
	return data, true, err
}

// textValue is bytesValue for text, which a file may hold in any common encoding.
func textValue(value string) (string, error) {
	data, fromFile, err := bytesValue(value)
	text := string(data)
	if fromFile {
		text = textfile.Decode(data)
	}
	if err == nil && (!utf8.ValidString(text) || strings.ContainsRune(text, 0)) {
		err = errors.New("the text is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8")
	}
	return text, err
}

// parsePeriod reads a date, a time or an age, and returns when it starts and
// ends. Only a date has a length.
func parsePeriod(text string, now time.Time) (start, end time.Time, err error) {
	day := func(t time.Time) (time.Time, time.Time, error) {
		t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
		return t, t.AddDate(0, 0, 1), nil
	}
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "today":
		return day(now)
	case "yesterday":
		return day(now.AddDate(0, 0, -1))
	}
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006"} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return day(t)
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, t, nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), now.Add(-age), nil
	}
	for unit, days := range map[string]int{"d": 1, "w": 7} {
		if n, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 16); err == nil && strings.HasSuffix(text, unit) {
			t := now.AddDate(0, 0, -int(n)*days)
			return t, t, nil
		}
	}
	return start, end, fmt.Errorf("%q is not a date with one reading: write the year first (2026-03-31, or 2026-03-31 14:00), or an age (2h, 7d)", text)
}
