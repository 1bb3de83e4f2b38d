package tape

import (
	"errors"
	"fmt"
	"slices"

	"github.com/retake/retake/internal/run"
)

// A Script is what a tape answers from.
type Script struct {
	// Events are a whole run, or a fork's shared start with its edit made.
	Events []run.Event
	// Edits are in force, oldest first. A fork's own comes last.
	Edits []run.AppliedEdit

	// later are the base's events after a fork's shared start.
	later []run.Event
}

// Branch returns the script of a fork of base at the event numbered at, or an
// error that says why the edit does not fit that event.
func Branch(base Script, at int, edit run.Edit) (Script, error) {
	e := base.Events[at-1]
	if err := checkEdit(base.Events, e, edit); err != nil {
		return Script{}, err
	}
	own := run.AppliedEdit{Edit: edit, At: at, Shared: sharedStart(base.Events, e, edit), Snapshot: e.Snapshot}
	s := Script{Events: slices.Clone(base.Events[:own.Shared]), later: base.Events[own.Shared:]}
	if len(edit.Files) > 0 {
		own.Snapshot = run.Hash{} // at the very start, the folder needs no setting
		if own.Shared > 0 {
			own.Snapshot = s.Events[own.Shared-1].Snapshot
		}
	}
	for _, inherited := range base.Edits {
		if inherited.Shared > own.Shared {
			break
		}
		if inherited.Shared == own.Shared && len(inherited.Files) > 0 && (at <= own.Shared || len(edit.Files) > 0) {
			own.Snapshot = run.Hash{} // it dates from before those files were written
		}
		s.Edits = append(s.Edits, inherited)
	}
	s.Edits = append(s.Edits, own)

	if edit.Output != nil || edit.Error != nil {
		tool := *e.Tool
		tool.Edited = true
		if edit.Output != nil {
			tool.Result = run.Result{Output: run.Quote(*edit.Output)}
		} else {
			tool.Result = run.Result{Output: run.Quote(""), Error: *edit.Error}
		}
		s.Events[at-1].Tool = &tool
	}
	return s, nil
}

// sharedStart counts the events that a fork at e keeps.
func sharedStart(events []run.Event, e run.Event, edit run.Edit) int {
	if e.Tool == nil {
		return e.Number - 1
	}
	// A changed file must be there before the tool runs, so the round is run
	// again. Any other edit leaves the whole round as it was.
	again := len(edit.Files) > 0 || e.Tool.Server
	shared := 0
	for _, other := range events {
		inRound := other.Tool != nil && other.Tool.Caller == e.Tool.Caller && !other.Tool.Unanswered
		if other.ID == e.Tool.Caller || inRound && (!again || other.Tool.Server) {
			shared = other.Number
		}
	}
	return shared
}

func checkEdit(events []run.Event, e run.Event, edit run.Edit) error {
	result := edit.Output != nil || edit.Error != nil
	switch {
	case edit.Output != nil && edit.Error != nil, result && len(edit.Files) > 0:
		return errors.New("a fork makes one change: give one of --output, --error and --file")
	case !result && len(edit.Files) == 0 && edit.Model == "" && edit.System == nil:
		return errors.New("a fork needs an edit: --output, --error, --model, --system or --file")
	case edit.Error != nil && *edit.Error == "":
		return errors.New("--error needs the error's text")
	case result && e.Tool == nil:
		return fmt.Errorf("event %d is of type %s, and --output and --error replace a tool's result: %s, or change this event with --model, --system or --file",
			e.Number, e.Type, nearestTool(events, e.Number))
	case result && e.Tool.Server:
		return fmt.Errorf("event %d, %s, was run by the provider within its reply, so its result cannot be replaced: fork at the model call before it", e.Number, e.Tool.Name)
	case e.Tool != nil && e.Tool.Unanswered && len(edit.Files) == 0:
		return fmt.Errorf("the agent never sent the result of event %d, %s, to the model, so nothing follows from it: fork at an earlier event", e.Number, e.Tool.Name)
	}
	return nil
}

func nearestTool(events []run.Event, to int) string {
	var nearest run.Event
	for _, e := range events {
		if e.Tool != nil && !e.Tool.Server && !e.Tool.Unanswered && (nearest.Number == 0 || e.Number-to <= to-nearest.Number) {
			nearest = e
		}
	}
	if nearest.Number == 0 {
		return "this run has none"
	}
	return fmt.Sprintf("use --at %d (%s)", nearest.Number, nearest.Tool.Name)
}
