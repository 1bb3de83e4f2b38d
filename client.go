package retake

import (
	"context"
	"fmt"
	"net/http"

	"github.com/retake/retake/internal/wire"
)

// Client returns an HTTP client for a model provider's SDK. Its requests belong
// to the run of ctx, whatever context they are made with, so none can reach a
// provider in a replay. If ctx has no run, each request's own context decides.
//
// Make the client with the context of the code that uses it: the calls of one
// that is made within a tool count as part of that tool.
func Client(ctx context.Context) *http.Client {
	return &http.Client{Transport: transport{ctx, http.DefaultTransport}}
}

type transport struct {
	bound context.Context
	next  http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	s, ok := t.bound.Value(scopeKey{}).(scope)
	if !ok {
		s = scopeOf(req.Context())
	}
	if s.agentOnly {
		model, _ := s.tape.InForce()
		if model == s.edited && model.Provider() != wire.ProviderOf(req.Method, wire.EndpointIn(req.URL.Path), req.Header) {
			if req.Body != nil {
				_ = req.Body.Close() // a RoundTripper must
			}
			return nil, fmt.Errorf("retake: this SDK cannot be made to use %s: choose a model of its own provider, or use an Agent", model)
		}
	}
	// Either context may say that this is within a tool.
	return s.tape.Exchanges(t.next).RoundTrip(req.WithContext(withValues(req.Context(), t.bound)))
}
