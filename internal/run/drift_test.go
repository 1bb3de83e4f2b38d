package run

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBoundDriftMarksEventsWhoseTextIsDropped(t *testing.T) {
	all := []Drift{{Event: 1, Got: "short"}}
	for len(all) <= MaxDrift {
		all = append(all, Drift{Event: len(all) + 1, Got: strings.Repeat("€", MaxDriftText)})
	}
	kept, total := BoundDrift(all), 0
	for i, d := range kept {
		total += len(d.Got)
		if d.Event != i+1 || d.Cut != (i > 0) || len(d.Got) > MaxDriftText || !utf8.ValidString(d.Got) || !strings.HasPrefix(all[i].Got, d.Got) {
			t.Fatalf("drift %d is of event %d, with %d bytes, and cut is %v", i, d.Event, len(d.Got), d.Cut)
		}
	}
	if len(kept) != MaxDrift || total > MaxDriftTotal || total <= MaxDriftTotal-utf8.UTFMax {
		t.Errorf("%d events are kept, with %d bytes", len(kept), total)
	}
}
