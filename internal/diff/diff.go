// Package diff compares texts, requests, runs and their files. It knows nothing
// of how a comparison is shown.
//
// [Runs] aligns two runs' events. Events of equal content are anchors; between
// anchors, like is paired with like (one tool, or two model calls), and what is
// left was removed or added. Ids help to pair events, and never make them equal.
//
// A model call's content is its model, system prompt and tools, what its request
// adds to the conversation, and its reply's thinking, text and tool calls. Call
// ids, signatures, times and token counts are no part of it.
package diff

import (
	"context"
	"fmt"
	"strings"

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

// Runs compares two runs. It reads src from several goroutines at once.
func Runs(ctx context.Context, src snapshot.Source, a, b Side) (*Comparison, error) {
	c := &Comparison{A: summarize(a), B: summarize(b), Rows: []Row{}, Files: []File{}}
	for _, part := range []func(context.Context, snapshot.Source, Side, Side) error{c.addRows, c.addFiles, c.addEdit} {
		if err := part(ctx, src, a, b); err != nil {
			return nil, fmt.Errorf("compare %s with %s: %w", a.Metadata.ID, b.Metadata.ID, err)
		}
	}
	return c, nil
}

func summarize(s Side) Summary {
	var counted run.Metadata
	for _, e := range s.Events {
		counted.Count(e)
	}
	return Summary{ID: s.Metadata.ID, Status: s.Metadata.Status, Totals: counted.Totals}
}

func (c *Comparison) addRows(ctx context.Context, src snapshot.Source, a, b Side) error {
	inA, err := entries(ctx, src, a, b)
	if err != nil {
		return fmt.Errorf("run %s: %w", a.Metadata.ID, err)
	}
	inB, err := entries(ctx, src, b, a)
	if err != nil {
		return fmt.Errorf("run %s: %w", b.Metadata.ID, err)
	}
	var pairs [][2]*entry
	align(inA, inB, func(x, y *entry) { pairs = append(pairs, [2]*entry{x, y}) })

	shown := make(shownSettings)
	for _, p := range pairs {
		x, y := p[0], p[1]
		if !sameRequest(x, y) {
			// A shared request is needed after all if it stands against another.
			for _, e := range p {
				if e == nil {
					continue
				}
				if err := e.readRequest(ctx, src); err != nil {
					return err
				}
			}
		}
		row := newRow(x, y, shown)
		if row.Status != Same && c.FirstDivergence == nil {
			first := row.B
			if first == nil {
				first = row.A
			}
			c.FirstDivergence = new(first.Number)
		}
		c.Rows = append(c.Rows, row)
	}
	return nil
}

func sameRequest(x, y *entry) bool {
	if x == nil || y == nil || !x.unread || !y.unread {
		return false
	}
	return x.given == y.given
}

func newRow(x, y *entry, shown shownSettings) Row {
	switch {
	case y == nil:
		return Row{Status: Removed, A: x.step(), Changes: x.alone(Delete)}
	case x == nil:
		return Row{Status: Added, B: y.step(), Changes: y.alone(Insert)}
	}
	row := Row{Status: Same, A: x.step(), B: y.step()}
	if x.isModelCall() && !x.unread {
		row.Changes = shown.changes(x.content, y.content)
	}
	after := y.fields()
	for i, f := range x.fields() {
		if f.text != after[i].text {
			row.Changes = append(row.Changes, FieldChange{f.name, Words(f.text, after[i].text)})
		}
	}
	if row.Changes != nil {
		row.Status = Changed
	}
	return row
}

func (e *entry) step() *Step {
	return &Step{Number: e.event.Number, ID: e.event.ID, Type: e.event.Type, Name: e.name, Edited: e.edited, Event: e.event}
}

// alone lists the fields of an event that only one run has.
func (e *entry) alone(op Op) []FieldChange {
	var changes []FieldChange
	for _, f := range e.fields() {
		if f.text != "" {
			changes = append(changes, FieldChange{f.name, []Span{{op, f.text}}})
		}
	}
	return changes
}

// shownSettings holds the changes of setting that earlier rows have listed: a
// field, its text in A, and its text in B.
type shownSettings map[[3]string]bool

// changes lists how two model calls' settings differ, less what was shown.
func (shown shownSettings) changes(x, y *content) []FieldChange {
	var changes []FieldChange
	compare := func(name, before, after string) {
		if key := [3]string{name, before, after}; before != after && !shown[key] {
			shown[key] = true
			changes = append(changes, FieldChange{name, Words(before, after)})
		}
	}
	compare(FieldModel, x.model, y.model)
	compare(FieldSystem, x.system.Value(), y.system.Value())
	compare(FieldTools, toolNames(x.tools), toolNames(y.tools))
	definitions := make(map[string]string, len(x.tools))
	for _, t := range x.tools {
		definitions[t.name] += t.definition.Value()
	}
	after := make(map[string]string, len(y.tools))
	for _, t := range y.tools {
		after[t.name] += t.definition.Value()
	}
	for _, t := range y.tools {
		if before, ok := definitions[t.name]; ok {
			compare(FieldTools+"."+t.name, before, after[t.name])
		}
	}
	return changes
}

func toolNames(tools []tool) string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return strings.Join(names, ", ")
}
