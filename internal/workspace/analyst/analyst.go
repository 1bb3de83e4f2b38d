package analyst

import (
	"cmp"
	"context"
	"errors"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
	"github.com/retake/retake/internal/workspace/citation"
	"github.com/retake/retake/internal/workspace/tools"
)

// An Analyst is one run of the agent.
type Analyst struct {
	Brief *Brief
	Tape  *tape.Tape
	// Box checks citations, and must be told of the run's tool calls as the tape
	// commits or plays them. A replay has none.
	Box *tools.Box
	// Perform runs a tool. A replay has none.
	Perform func(context.Context, *run.ToolCall) error
	// Source has the recorded requests.
	Source snapshot.Source
}

// Run has loop, of which the caller sets the model and limits, work on the task.
// It returns the answer with its faulty citations marked, and what the check found.
func (a Analyst) Run(ctx context.Context, loop agent.Loop) (answer string, checked []citation.Result, err error) {
	loop.Tape, loop.System, loop.ParamsFormat, loop.Sequential = a.Tape, a.Brief.System, a.Brief.Format, true
	for _, t := range a.Brief.Tools {
		loop.Tools = append(loop.Tools, agent.Tool{Name: t.Name, Description: t.Description, Schema: t.InputSchema, Run: a.call})
	}
	var objected bool
	var unread error
	loop.Object = func(answer string) (turn string) {
		if !objected {
			objected = true
			turn, unread = a.objection(ctx, answer)
		}
		return turn
	}
	answer, err = loop.Run(ctx, a.Brief.Messages)
	if a.Box == nil {
		return answer, nil, cmp.Or(unread, err)
	}
	checked = a.Box.Check(answer)
	var own []citation.Result
	for _, r := range checked {
		if r.File == "" {
			own = append(own, r)
		}
	}
	return citation.Mark(answer, own), checked, cmp.Or(unread, err)
}

func (a Analyst) call(ctx context.Context, call *run.ToolCall) error {
	if a.Perform == nil {
		return errors.New("a replay runs no tool")
	}
	return a.Perform(ctx, call)
}

// objection returns the turn that asks for citations to be repaired, if any must
// be. Where the run is being played, that is the recorded turn, so that a run
// replays even if a later release judges its citations otherwise.
func (a Analyst) objection(ctx context.Context, answer string) (string, error) {
	next, ok := a.Tape.Upcoming()
	switch {
	case ok && next.IsModelCall():
		body, err := a.Source.Blob(ctx, next.Exchange.Request)
		messages := wire.ReadRequest(next.Exchange.Format, body).Messages
		if len(messages) == 0 || len(messages[len(messages)-1].Content) == 0 {
			return "", err
		}
		return messages[len(messages)-1].Content[0].Text, err
	case ok || a.Box == nil:
		return "", nil
	}
	if turn := citation.Repair(a.Box.Check(answer)); turn != "" {
		return "From Retake's citation check, and not from the person: " + turn, nil
	}
	return "", nil
}
