// Package detached carries on a recorded conversation without the agent's code.
//
// The model is live. A tool call gets the result that the base recorded for the
// same tool and arguments. With none, or when a person's turn is due, the run
// stops with a [*run.Needs], and goes on when it is resumed with that input.
package detached

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A Source gives stored blobs.
type Source interface {
	Blob(context.Context, run.Hash) ([]byte, error)
}

// Options are the user's choices for a detached fork.
type Options struct {
	// Tools is the text of a file of tool declarations, or empty.
	Tools string
	// Lenient lets a call that was never recorded have the same tool's nearest result.
	Lenient bool
}

// A Plan is a detached fork, ready to be stored.
type Plan struct {
	run.Detached
	// Blobs are those that Detached refers to and the store may lack.
	Blobs []run.Blob
	// Model is the one that the conversation was held with; its Name may be empty.
	Model run.Model
	// Inferred names the tools whose schemas were made from recorded arguments.
	Inferred []string
}

// NewPlan plans a fork of base, whose events are given, at the event numbered at.
// shared is the fork's shared start, with its edit made.
func NewPlan(ctx context.Context, src Source, base run.Metadata, events, shared []run.Event, at int, opts Options) (Plan, error) {
	p := Plan{Detached: run.Detached{From: len(shared), Lenient: opts.Lenient}}
	call, next, err := findSeed(ctx, src, events, len(shared), events[at-1])
	if err != nil {
		return p, err
	}
	p.Format, p.Model = call.Exchange.Format, run.Model{Format: call.Exchange.Format, Name: call.Exchange.Model}
	if next {
		p.Request = call.Exchange.Request
	}
	request, err := seed(ctx, src, &p.Detached, shared, at)
	if err != nil {
		return p, err
	}
	r, err := restOf(ctx, src, base, events, len(shared), call.Number)
	if err != nil {
		return p, err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return p, err
	}
	p.Rest = run.Sum(data)
	p.Blobs = []run.Blob{{Hash: p.Rest, Data: data}}

	given, err := readTools(opts.Tools)
	if err != nil {
		return p, fmt.Errorf("--tools: %w", err)
	}
	inferred := inferTools(slices.Concat(resultsIn(shared), r.Results), usable(request.Tools, given))
	for _, t := range inferred {
		p.Inferred = append(p.Inferred, t.Name)
	}
	p.Tools, err = json.Marshal(slices.Concat(given, inferred))
	return p, err
}

// Run goes on with the conversation of the detached fork m, whose events so far
// are given. loop has its tape and model set. input, if not nil, is the tool
// result that m needs.
func Run(ctx context.Context, src Source, m run.Metadata, events []run.Event, loop agent.Loop, input *string) (string, error) {
	d := m.Agent.Detached
	if m.ForkPoint == nil || m.ForkPoint.Number < 1 || d.From < 0 || d.From > len(events) {
		return "", fmt.Errorf("run %q does not say where it was forked", m.ID)
	}
	request, err := seed(ctx, src, d, events[:d.From], m.ForkPoint.Number)
	if err != nil {
		return "", err
	}
	r, err := readRest(ctx, src, d.Rest)
	if err != nil {
		return "", err
	}
	var added []wire.Tool
	if err := json.Unmarshal(d.Tools, &added); err != nil {
		return "", fmt.Errorf("read the tools of run %q: %w", m.ID, err)
	}
	s := newStandIn(events[:d.From], r.Results, events[d.From:], d.Lenient)
	s.awaited, s.input = m.Needs, input
	for _, t := range usable(request.Tools, added) {
		if t.Name == run.DecisionTool {
			loop.Decisions = true
			continue
		}
		loop.Tools = append(loop.Tools, agent.Tool{Name: t.Name, Description: t.Description, Schema: t.InputSchema, Run: s.answer})
	}
	if loop.System = request.System; d.System != nil {
		loop.System = *d.System
	}
	loop.Params, loop.ParamsFormat, loop.Sequential = request.Params, d.Format, true
	taken := 0
	loop.Next = func() (string, bool) {
		if taken == len(d.Turns) {
			return "", false
		}
		taken++
		return d.Turns[taken-1], true
	}
	answer, err := loop.Run(ctx, request.Messages)
	if err == nil && taken < len(r.Turns) {
		err = &run.Needs{Recorded: r.Turns[taken]}
	}
	return answer, err
}
