package run

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Last is the word that stands for the newest run.
const Last = "last"

const maxIDLength = 128

// NewID returns a random id for a run or an event. It starts with a letter,
// so it is never taken for an event's number.
func NewID() string {
	var b [6]byte
	_, _ = rand.Read(b[:]) // never fails
	b[0] = 0xa0 + b[0]%0x60
	return hex.EncodeToString(b[:])
}

// CheckID reports why id cannot name a run. Ids are safe in a URL's path, a
// file name and a shell command.
func CheckID(id string) error {
	if id == Last {
		return fmt.Errorf("a run cannot be named %q: that word means the newest run", id)
	}
	if id == "" || utf8.RuneCountInString(id) > maxIDLength {
		return fmt.Errorf("a run's name has 1 to %d characters", maxIDLength)
	}
	for i, r := range id {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (i == 0 || r != '-' && r != '_' && r != '.') {
			return fmt.Errorf("a run cannot be named %q: use letters and digits, and after the first also '-', '_' and '.'", id)
		}
	}
	return nil
}

// Find returns the event that ref names, by number or by id.
func Find(events []Event, ref string) (Event, error) {
	if n, err := strconv.Atoi(ref); err == nil && n >= 1 && n <= len(events) {
		return events[n-1], nil
	}
	for _, e := range events {
		if e.ID == ref {
			return e, nil
		}
	}
	return Event{}, NoEvent(ref, len(events))
}

// NoEvent returns the error for a ref that names none of a run's count events.
func NoEvent(ref string, count int) error {
	if count == 0 {
		return fmt.Errorf("no event %q: the run has no events", ref)
	}
	return fmt.Errorf("no event %q: give a number from 1 to %d, or an event's id", ref, count)
}
