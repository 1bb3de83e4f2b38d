package remote

import (
	"context"
	"net/http"

	"github.com/retake/retake/internal/run"
)

// Direct is the tape of a program that nothing records: it performs every effect.
type Direct struct{}

// Exchanges returns next.
func (Direct) Exchanges(next http.RoundTripper) http.RoundTripper { return next }

// Tool performs call.
func (Direct) Tool(ctx context.Context, call run.ToolCall, perform func(context.Context, *run.ToolCall) error) (run.ToolCall, error) {
	err := perform(ctx, &call)
	return call, err
}

// Decide returns d.
func (Direct) Decide(_ context.Context, d run.Decision) (run.Decision, error) { return d, nil }

// Draw returns r with a new value.
func (Direct) Draw(_ context.Context, r run.Runtime) (run.Runtime, error) { return r.Drawn() }

// InForce reports that no edit is.
func (Direct) InForce() (run.Model, *string) { return run.Model{}, nil }
