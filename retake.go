// Package retake records what a Go agent does, replays it exactly, and lets you
// change one step and see what would have happened instead.
//
// Send the agent's effects through this package: model calls through [Client] or
// an [Agent], tools through [NewTool], choices through [Decide], and time and
// chance through [Now], [UUID] and [IntN]. Each takes a context, which says where
// the effect goes:
//
//   - within [Record], [Replay] or [Fork], to that run;
//   - otherwise, if RETAKE_URL is set, to the retake command that wraps the program;
//   - otherwise nowhere: the effect just happens.
//
// So pass on the context that you are given. Everything here is safe for concurrent use.
package retake

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/retake/retake/internal/run"
)

// Now returns the time in UTC, to the millisecond. A replay gives the recorded one.
//
// Now, [UUID] and [IntN] return no error. If a replay or fork has no such value
// they give a new one, and the run ends as diverged. If RETAKE_URL is set and no
// recorder answers there, they panic.
func Now(ctx context.Context) time.Time {
	return time.UnixMilli(draw[int64](ctx, run.Runtime{Kind: run.KindNow})).UTC()
}

// UUID returns a random UUID of version 4. A replay gives the recorded one; see [Now].
func UUID(ctx context.Context) string {
	return draw[string](ctx, run.Runtime{Kind: run.KindUUID})
}

// IntN returns a random number from 0 up to, but not including, n. A replay gives
// the recorded one; see [Now]. It panics if n is not above 0.
func IntN(ctx context.Context, n int) int {
	return draw[int](ctx, run.Runtime{Kind: run.KindInt, Below: int64(n)})
}

func draw[Value any](ctx context.Context, asked run.Runtime) (value Value) {
	fresh, err := asked.Drawn()
	if err != nil {
		panic("retake: " + err.Error())
	}
	s := scopeOf(ctx)
	// Whether a value is recorded must not depend on when a cancellation came.
	drawn, err := s.tape.Draw(context.WithoutCancel(ctx), asked)
	if err == nil {
		err = json.Unmarshal(drawn.Value, &value)
	}
	if err != nil {
		s.fail(fmt.Errorf("retake: draw a value of kind %s: %w", asked.Kind, err))
		_ = json.Unmarshal(fresh.Value, &value) // Drawn gives each kind its type
	}
	return value
}

// Decide records a choice, and returns the one to act on: decision, unless a fork
// has replaced it. label names the question, and alternatives are the answers
// that were passed over.
func Decide(ctx context.Context, decision, label, reasoning string, alternatives ...string) (string, error) {
	d := run.Decision{Decision: validText(decision), Label: validText(label), Reasoning: validText(reasoning)}
	var err error
	if len(alternatives) > 0 {
		d.Alternatives, err = encode(alternatives)
	}
	if err == nil {
		asking, stop := untilInterrupted(ctx)
		defer stop()
		d, err = scopeOf(ctx).tape.Decide(asking, d)
	}
	if err != nil {
		return "", fmt.Errorf("retake: decide %q: %w", label, err)
	}
	return d.Decision, nil
}
