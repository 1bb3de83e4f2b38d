package agent

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/retake/retake/internal/run"
)

// minSecret is the length below which a key or a query's value is taken for a
// word, and left in an error's text.
const minSecret = 6

// A client calls one model through its provider's SDK and the tape.
type client struct {
	model run.Model
	base  *url.URL
	tape  http.RoundTripper
	post  func(ctx context.Context, body []byte, into **http.Response) error
	// live is set when a request gets past the tape.
	live    atomic.Bool
	secrets []string
}

func newClient(m run.Model, conn Connection, tape Tape) (*client, error) {
	base, err := url.Parse(conn.BaseURL)
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("call %s: its base URL is not a URL", m)
	}
	c := &client{model: m, base: base, secrets: secretsOf(conn.Key, base)}
	next := conn.Transport
	if next == nil {
		next = http.DefaultTransport
	}
	c.tape = tape.Exchanges(roundTripper(func(req *http.Request) (*http.Response, error) {
		c.live.Store(true)
		return next.RoundTrip(req)
	}))

	// The SDKs' clients are made as literals, since their constructors read the
	// environment and files. They make one attempt: see call.
	address := base.Scheme + "://" + base.Host + strings.TrimRight(base.EscapedPath(), "/")
	switch m.Format {
	case run.FormatMessages:
		sdk := anthropic.Client{Options: []anthropicoption.RequestOption{
			anthropicoption.WithBaseURL(strings.TrimSuffix(address, "/v1") + "/"), anthropicoption.WithHTTPClient(c),
			anthropicoption.WithMaxRetries(0), anthropicoption.WithoutOpenTelemetry(), anthropicoption.WithAPIKey(conn.Key),
			anthropicoption.WithHeader("X-Api-Key", conn.Key), // the SDK sends a bearer token, which not every gateway reads
		}}
		c.post = func(ctx context.Context, body []byte, into **http.Response) error {
			return sdk.Post(ctx, "v1/messages", nil, into, anthropicoption.WithRequestBody("application/json", body))
		}
	case run.FormatChat, run.FormatResponses:
		sdk := openai.Client{Options: []openaioption.RequestOption{
			openaioption.WithBaseURL(address + "/"), openaioption.WithHTTPClient(c),
			openaioption.WithMaxRetries(0), openaioption.WithAPIKey(conn.Key),
		}}
		path := "responses"
		if m.Format == run.FormatChat {
			path = "chat/completions"
		}
		c.post = func(ctx context.Context, body []byte, into **http.Response) error {
			return sdk.Post(ctx, path, nil, into, openaioption.WithRequestBody("application/json", body))
		}
	default:
		return nil, fmt.Errorf("call %q: no provider speaks the format %q; choose a model with --model", m.Name, m.Format)
	}
	return c, nil
}

// Do sends an SDK's request, with the parts of the base URL that the SDKs would
// lose. It follows no redirect, which could take the key elsewhere.
func (c *client) Do(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.RawQuery = c.base.RawQuery
	if user := c.base.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return c.tape.RoundTrip(req)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// secretsOf lists, longest first, the credentials that an error might repeat.
func secretsOf(key string, base *url.URL) []string {
	secrets := []string{key, base.RawQuery}
	for _, values := range base.Query() {
		secrets = append(secrets, values...)
	}
	if user := base.User; user != nil {
		password, _ := user.Password()
		secrets = append(secrets, user.Username(), password, user.String(),
			base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret })
}

// redact returns err, or its words alone less any credential that they hold.
func (c *client) redact(err error) error {
	text := err.Error()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
