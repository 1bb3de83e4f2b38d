package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// NewTransport returns a transport for providers. It adds no Accept-Encoding of
// its own, and keeps connections for as many calls as agents make at once.
func NewTransport() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression = true
	t.MaxIdleConnsPerHost = t.MaxIdleConns
	t.WriteBufferSize = 64 << 10 // most requests then go out in one write
	return t
}

// Upstream returns a transport that sends requests, whose URLs are paths below a
// provider's base URL, to where the provider's SDK would have sent them.
func Upstream(p run.Provider, base *url.URL, next http.RoundTripper) http.RoundTripper {
	return upstream{p, base, next}
}

type upstream struct {
	provider run.Provider
	base     *url.URL
	next     http.RoundTripper
}

func (u upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	target := url.URL{Scheme: u.base.Scheme, Host: u.base.Host, RawPath: u.join(req.URL.EscapedPath())}
	var err error
	if target.Path, err = url.PathUnescape(target.RawPath); err != nil {
		return nil, err
	}
	target.RawQuery = strings.Trim(u.base.RawQuery+"&"+req.URL.RawQuery, "&")
	out := *req
	out.URL, out.Host = &target, ""
	if user := u.base.User; user != nil { // as the SDKs' HTTP clients do
		password, _ := user.Password()
		out.Header = req.Header.Clone()
		out.SetBasicAuth(user.Username(), password)
	}
	return u.next.RoundTrip(&out)
}

// join puts a path below the base. OpenAI's base URL holds the version, and
// Anthropic's does not; but agents and users write both either way.
func (u upstream) join(path string) string {
	base := strings.TrimRight(u.base.EscapedPath(), "/")
	switch {
	case strings.HasSuffix(base, "/v1"):
		return base + wire.Endpoint(path)
	case u.provider == run.Anthropic && !strings.HasPrefix(path, "/api/"):
		return base + "/v1" + wire.Endpoint(path)
	}
	return base + path
}
