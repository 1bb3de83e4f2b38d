package retake

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/tape"
)

// How much of a divergence an error shows: fields, spans of each, and characters of each span.
const (
	maxFields    = 8
	maxSpans     = 24
	maxSpanRunes = 200
)

// divergence words where a program left a run. failure is what it then returned.
func divergence(id string, d *tape.Divergence, failure error) error {
	var text strings.Builder
	fmt.Fprintf(&text, "retake: diverged from run %q at event %d: ", id, d.Event)
	switch d.Reason {
	case tape.Changed:
		text.WriteString("what the program asked for differs from the recording: " + printable(d.Request))
	case tape.Extra:
		text.WriteString("the program asked for more than was recorded: " + printable(d.Request))
	case tape.Missing:
		if text.WriteString("the program ended before it came to this event"); failure != nil {
			return fmt.Errorf("%s: %w", &text, failure)
		}
	}
	changes := diff.Fields(d.Recorded, d.Got)
	for _, c := range changes[:min(len(changes), maxFields)] {
		fmt.Fprintf(&text, "\n  %s: ", printable(c.Field))
		for _, s := range c.Spans[:min(len(c.Spans), maxSpans)] {
			marks := map[diff.Op]string{diff.Equal: "%s", diff.Delete: "[-%s-]", diff.Insert: "{+%s+}"}
			fmt.Fprintf(&text, marks[s.Op], printable(s.Text))
		}
		if len(c.Spans) > maxSpans {
			text.WriteString(diff.Ellipsis)
		}
	}
	if more := len(changes) - maxFields; more > 0 {
		fmt.Fprintf(&text, "\n  %s and %d more", diff.Ellipsis, more)
	}
	return errors.New(text.String())
}

// printable shortens a text, and escapes whatever a terminal would act on.
func printable(s string) string {
	var out strings.Builder
	for i, r := range []rune(s) {
		switch {
		case i == maxSpanRunes:
			return out.String() + diff.Ellipsis
		case strconv.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
