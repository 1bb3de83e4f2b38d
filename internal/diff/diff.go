// Package diff compares texts, requests, runs and their files. It knows nothing
// of how a comparison is shown.
//
// [Align] aligns two runs' events. Events of equal content are anchors; between
// anchors, like is paired with like (one tool, or two model calls), and what is
// left was removed or added. Ids help to pair events, and never make them equal.
//
// A model call's content is its model, system prompt and tools, what its request
// adds to the conversation, and its reply's thinking, text and tool calls. Call
// ids, signatures, times and token counts are no part of it.
package diff

import (
	"context"
	"reflect"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// A Side is one of two runs to compare.
type Side struct {
	Metadata run.Metadata
	Events   []run.Event
}

// A Comparison says how run B differs from run A.
type Comparison struct {
	A Summary `json:"a"`
	B Summary `json:"b"`
	// FirstDivergence is the number of the first event that differs: in B, or in
	// A if B has none there. It is nil if no event does.
	FirstDivergence *int `json:"first_divergence"`
	// Edit is what made one of the runs a fork of the other, if one is.
	Edit *Edit `json:"edit,omitempty"`
	// Rows holds every event of both runs once, in order.
	Rows []Row `json:"rows"`
	// Files lists how the folders differ at the end. It is empty unless
	// FilesCompared is set, which takes two runs that recorded their files.
	Files         []File `json:"files"`
	FilesCompared bool   `json:"files_compared"`
}

// Differs reports whether the runs differ in an event, a file, or how they ended.
func (c *Comparison) Differs() bool {
	return c.FirstDivergence != nil || len(c.Files) > 0 || c.A.Status != c.B.Status
}

// A Summary is what a comparison tells of one run as a whole.
type Summary struct {
	ID     string     `json:"id"`
	Status run.Status `json:"status"`
	Totals run.Totals `json:"totals"`
}

// Status says how a row or a file of B stands to A's.
type Status string

// The statuses. A file is never listed as Same.
const (
	Same    Status = "same"
	Changed Status = "changed"
	Removed Status = "removed"
	Added   Status = "added"
)

// A Row is an event of A, of B, or one of each.
type Row struct {
	Status Status `json:"status"`
	A      *Step  `json:"a"`
	B      *Step  `json:"b"`
	// Changes lists the fields that differ, with all of their text; for a removed
	// or added event, the fields it has. A change of model, system prompt or tools
	// stands only on the first row that has it.
	Changes []FieldChange `json:"changes,omitempty"`
}

// A Step is an event as one side of a row.
type Step struct {
	Number int      `json:"number"`
	ID     string   `json:"id"`
	Type   run.Type `json:"type"`
	// Name is a tool's name, a decision's label, a runtime event's kind, or a
	// plain exchange's method and path.
	Name string `json:"name,omitempty"`
	// Edited is set if an edit was made at this event.
	Edited bool       `json:"edited,omitempty"`
	Event  *run.Event `json:"-"`
}

// Runs compares two runs that are in memory, with a row for the events of their
// shared start too. It reads src from several goroutines at once.
func Runs(ctx context.Context, src snapshot.Source, a, b Side) (*Comparison, error) {
	common := 0
	for common < min(len(a.Events), len(b.Events)) && reflect.DeepEqual(&a.Events[common], &b.Events[common]) {
		common++
	}
	al, err := Align(ctx, src, a.log(), b.log(), Options{Common: common})
	if err != nil {
		return nil, err
	}
	rows := make([]Row, al.Shared, al.Shared+len(al.Rows))
	for i := range rows {
		x, y := &a.Events[i], &b.Events[i]
		rows[i] = Row{Status: Same, A: newStep(x, isEdited(a.Metadata, x)), B: newStep(y, isEdited(b.Metadata, y))}
	}
	al.Rows = append(rows, al.Rows...)
	return al.Comparison, nil
}

func (s Side) log() run.Log {
	var counted run.Metadata
	for _, e := range s.Events {
		counted.Count(e)
	}
	s.Metadata.Totals = counted.Totals
	return run.LogOf(s.Metadata, s.Events)
}

func summarize(l run.Log) Summary {
	return Summary{ID: l.Metadata.ID, Status: l.Metadata.Status, Totals: l.Metadata.Totals}
}
