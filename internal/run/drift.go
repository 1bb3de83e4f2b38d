package run

import "unicode/utf8"

// Bounds on what metadata keeps of drift, since every list of runs reads it.
const (
	// MaxDrift counts the events that are marked.
	MaxDrift = 1000
	// MaxDriftText is the bytes kept of one result, and MaxDriftTotal of all.
	MaxDriftText  = 8 << 10
	MaxDriftTotal = 64 << 10
)

// A Drift is a tool of a fork's shared start that gave another result when it
// ran again. The event holds the recorded result, which is what the model saw.
type Drift struct {
	// Event is the tool call's number.
	Event int `json:"event"`
	// Got is the text of the other result, or if Cut is set, its start.
	Got string `json:"got"`
	Cut bool   `json:"cut,omitempty"`
}

// BoundDrift returns as much of all as metadata keeps.
func BoundDrift(all []Drift) []Drift {
	var kept []Drift
	left := MaxDriftTotal
	for _, d := range all[:min(len(all), MaxDrift)] {
		if end := min(left, MaxDriftText); len(d.Got) > end {
			for end > 0 && !utf8.RuneStart(d.Got[end]) {
				end--
			}
			d.Got, d.Cut = d.Got[:end], true
		}
		left -= len(d.Got)
		kept = append(kept, d)
	}
	return kept
}
