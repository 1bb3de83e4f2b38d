package agent

import (
	"context"
	"net/http"

	"github.com/retake/retake/internal/run"
)

// A Tape is the gate through which an agent's effects pass: a run's own tape, or
// that of the retake command that wraps this process. Its methods are safe for
// concurrent use. An error from one means that the run cannot go on.
type Tape interface {
	// Exchanges returns a transport for any provider's SDK. Live calls go to next.
	Exchanges(next http.RoundTripper) http.RoundTripper
	// Tool returns call with its Result: the recorded one, or else what perform
	// gives. The caller sets Name, Arguments and, if it knows it, CallID. A tool's
	// failure is a Result with Error set; if perform itself returns an error,
	// nothing is recorded and Tool returns that error.
	Tool(ctx context.Context, call run.ToolCall, perform func(context.Context, *run.ToolCall) error) (run.ToolCall, error)
	// Decide returns the decision in force: d, unless an edit has replaced it.
	Decide(ctx context.Context, d run.Decision) (run.Decision, error)
	// Draw returns r, of which the caller sets Kind and Below, with its Value.
	Draw(ctx context.Context, r run.Runtime) (run.Runtime, error)
	// InForce returns the model and system prompt that edits set for the next
	// model call: the zero Model, or nil, where they set none.
	InForce() (run.Model, *string)
}
