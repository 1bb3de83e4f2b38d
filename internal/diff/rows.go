package diff

import (
	"context"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// newRows makes a row of each match. Those before them, of which there are
// offset, have listed the settings in shown.
func newRows(ctx context.Context, src snapshot.Source, matches []match, shown shownSettings, offset, workers int) ([]Row, error) {
	rows := make([]Row, len(matches))
	readers := [2]requestReader{{src: src}, {src: src}}
	for i, m := range matches {
		if m.sameRequest() {
			continue
		}
		// A request that both runs have is needed after all if it stands against another.
		for side, e := range m {
			if e == nil {
				continue
			}
			if err := readers[side].load(ctx, e.content); err != nil {
				return nil, err
			}
		}
		if x, y := m[0], m[1]; x != nil && y != nil && x.isModelCall() && y.isModelCall() {
			rows[i].Changes = shown.changes(offset+i, x.settings, y.settings)
		}
	}
	const rowsAtOnce = 8
	return rows, inChunks(ctx, workers, rowsAtOnce, []int{len(rows)}, func(ctx context.Context, _, from, to int) error {
		for i := from; i < to; i++ {
			rows[i].fill(matches[i][0], matches[i][1])
		}
		return ctx.Err()
	})
}

func (r *Row) fill(x, y *entry) {
	var before, after []field
	if x != nil {
		r.A, before = newStep(x.event, x.edited), x.fields()
	}
	if y != nil {
		r.B, after = newStep(y.event, y.edited), y.fields()
	}
	r.Changes = append(r.Changes, compareFields(before, after)...)
	switch {
	case y == nil:
		r.Status = Removed
	case x == nil:
		r.Status = Added
	case r.Changes != nil:
		r.Status = Changed
	default:
		r.Status = Same
	}
}

// compareFields lists the fields that differ. One that a side lacks counts as empty.
func compareFields(before, after []field) (changes []FieldChange) {
	find := func(fields []field, name string) (string, bool) {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
			return fields[i].text, true
		}
		return "", false
	}
	for _, f := range before {
		if text, _ := find(after, f.name); text != f.text {
			changes = append(changes, FieldChange{f.name, Words(f.text, text)})
		}
	}
	for _, f := range after {
		if _, known := find(before, f.name); !known && f.text != "" {
			changes = append(changes, FieldChange{f.name, Words("", f.text)})
		}
	}
	return changes
}

func newStep(e *run.Event, edited bool) *Step {
	return &Step{Number: e.Number, ID: e.ID, Type: e.Type, Name: nameOf(e), Edited: edited, Event: e}
}

func (s *Step) footprint() int {
	if s == nil {
		return 0
	}
	const fields, header = 1 << 10, 128
	switch e := s.Event; {
	case e.Exchange != nil:
		return fields + len(e.Exchange.Response) + header*len(e.Exchange.Header)
	case e.Tool != nil:
		return fields + len(e.Tool.Arguments) + len(e.Tool.Result.Output) + len(e.Tool.Result.Error)
	case e.Decision != nil:
		return fields + len(e.Decision.Decision) + len(e.Decision.Reasoning) + len(e.Decision.Alternatives)
	}
	return fields
}

func changesFootprint(changes []FieldChange) (size int) {
	const perSpan = 32
	for _, c := range changes {
		for _, s := range c.Spans {
			size += perSpan + len(s.Text)
		}
	}
	return size
}

// shownSettings holds the changes of setting that rows have listed (a field, its
// text in A, and its text in B), each with the index of its row.
type shownSettings map[[3]string]int

// changes lists how two model calls' settings differ, less what was shown.
func (shown shownSettings) changes(row int, x, y settings) []FieldChange {
	var changes []FieldChange
	compare := func(name, before, after string) {
		if before == after {
			return
		}
		key := [3]string{name, before, after}
		if _, ok := shown[key]; !ok {
			shown[key] = row
			changes = append(changes, FieldChange{name, Words(before, after)})
		}
	}
	compare(FieldModel, x.model, y.model)
	compare(FieldSystem, x.system.Value(), y.system.Value())
	if slices.Equal(x.tools, y.tools) {
		return changes
	}
	compare(FieldTools, toolNames(x.tools), toolNames(y.tools))
	before, after := definitions(x.tools), definitions(y.tools)
	for _, t := range y.tools {
		if definition, ok := before[t.name]; ok {
			compare(FieldTools+"."+t.name, definition, after[t.name])
		}
	}
	return changes
}

func definitions(tools []tool) map[string]string {
	byName := make(map[string]string, len(tools))
	for _, t := range tools {
		byName[t.name] += t.definition.Value()
	}
	return byName
}

func toolNames(tools []tool) string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return strings.Join(names, ", ")
}
