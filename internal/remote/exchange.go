package remote

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/proxy"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
)

// Exchanges returns a transport that sends requests, by way of next, to the
// recorder alone. One for a provider's own address is turned to the recorder.
// One for any other is refused: the recorder would hand its key to another server.
func (t Tape) Exchanges(next http.RoundTripper) http.RoundTripper { return exchanges{t, next} }

type exchanges struct {
	tape Tape
	next http.RoundTripper
}

func (x exchanges) RoundTrip(req *http.Request) (*http.Response, error) {
	target, err := x.tape.target(req.URL)
	if err != nil && within(req.Context()) {
		return x.next.RoundTrip(req) // a tool that runs at all runs live
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // a RoundTripper must
		}
		return nil, err
	}
	out := req.Clone(req.Context())
	out.URL, out.Host = target, ""
	if within(req.Context()) {
		out.Header.Set(tape.NestedHeader, "1")
	}
	return x.next.RoundTrip(out)
}

// target returns the recorder's URL for a request meant for u.
func (t Tape) target(u *url.URL) (*url.URL, error) {
	own, err := t.address()
	if err != nil {
		return nil, err
	}
	if u.Host == own.Host || u.Hostname() == "localhost" && u.Port() == own.Port() {
		return u, nil
	}
	for _, p := range settings.Providers() {
		if strings.TrimSuffix(p.DefaultURL, "/v1") != u.Scheme+"://"+u.Host {
			continue
		}
		target, err := url.Parse(proxy.BaseURL(strings.TrimRight(t.URL, "/"), p.ID) + wire.Endpoint(u.EscapedPath()))
		if err == nil {
			target.RawQuery = u.RawQuery
		}
		return target, err
	}
	return nil, fmt.Errorf("a request to %s would go past the recorder: give that address to retake in ANTHROPIC_BASE_URL or OPENAI_BASE_URL, and have the SDK read its base URL from there", u.Host)
}
