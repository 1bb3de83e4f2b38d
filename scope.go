package retake

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/remote"
	"github.com/retake/retake/internal/run"
)

// A scope is where a context's effects go.
type scope struct {
	tape agent.Tape
	// fail makes the run fail, for an operation that cannot return an error.
	fail func(error)
	// recorded has the events of the run that is replayed or forked.
	recorded []run.Event
	replay   bool
	// edited is the model that a fork goes on with, if an edit sets one.
	edited run.Model
	// agentOnly is set if that is another provider's, to which no SDK can follow.
	agentOnly bool
}

type scopeKey struct{}

// idleConnections is how many connections to a recorder are kept for parallel tools.
const idleConnections = 64

// toRecorder is not http.DefaultTransport, which a program may have replaced.
var toRecorder = sync.OnceValue(func() http.RoundTripper { return &http.Transport{MaxIdleConnsPerHost: idleConnections} })

func scopeOf(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(scope); ok {
		return s
	}
	s := scope{tape: remote.Direct{}, fail: func(err error) {
		if !remote.Refused(err) { // else the recorder fails the run, and says why
			panic(err)
		}
	}}
	if address := os.Getenv(remote.Variable); address != "" {
		s.tape = remote.Tape{URL: address, Network: toRecorder()}
	}
	return s
}

// interrupted reports whether ctx was cancelled by a signal, or for no stated
// cause. What that cuts short is not recorded, so a resumed run does it again. A
// deadline or a cause is the program's own doing, which a replay must meet again.
func interrupted(ctx context.Context) bool { return errors.Is(context.Cause(ctx), context.Canceled) }

// untilInterrupted returns a context with the values of ctx that ends only if ctx is interrupted.
func untilInterrupted(ctx context.Context) (_ context.Context, stop func()) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	check := func() {
		if interrupted(ctx) {
			cancel()
		}
	}
	check()
	release := context.AfterFunc(ctx, check)
	return lasting, func() {
		release()
		cancel()
	}
}

// withValues returns ctx with the values of other added, and nothing of its cancellation.
func withValues(ctx, other context.Context) context.Context {
	return joined{ctx, context.WithoutCancel(other)}
}

type joined struct {
	context.Context
	other context.Context
}

func (j joined) Value(key any) any {
	if value := j.Context.Value(key); value != nil {
		return value
	}
	return j.other.Value(key)
}
