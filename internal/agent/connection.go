package agent

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/settings"
)

// ErrNoKey means that a live model is needed, and no key for it is set.
var ErrNoKey = errors.New("no API key")

var errOffline = errors.New("a replay calls no model")

// What a connection that never leaves the process has for an address and a key.
const (
	nowhere        = "http://retake.invalid"
	placeholderKey = "retake-placeholder"
)

// A Connection says where a model's calls go.
type Connection struct {
	// BaseURL is as the provider's SDK takes it, and may have userinfo and a query.
	BaseURL, Key string
	// Transport makes the live calls; nil means http.DefaultTransport.
	Transport http.RoundTripper

	where string
}

// String completes "calls go to". It holds no credential.
func (c Connection) String() string {
	if c.where != "" {
		return c.where
	}
	u, err := url.Parse(c.BaseURL)
	if err != nil {
		return "an address that is not a URL"
	}
	return settings.Address{URL: u}.String()
}

// Offline returns the connection of a replay: it needs no key, and fails any
// call that the tape lets through.
func Offline() Connection {
	return Connection{BaseURL: nowhere, Key: placeholderKey, Transport: offlineTransport{}, where: "no model"}
}

type offlineTransport struct{}

func (offlineTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, errOffline
}

// Connect returns the connection to a real model, without calling it. If no key
// is set, the error wraps ErrNoKey.
//
// A folder's .env file may be a stranger's, so an address that only such a file
// names gets a key from a file, or none.
func Connect(s settings.Settings, m run.Model) (Connection, error) {
	if m.Scripted() {
		return Connection{}, errors.New("this agent has no scripted model: choose a real one with --model")
	}
	p := providerOf(m.Provider())
	address, err := addressOf(s, p)
	if err != nil {
		return Connection{}, err
	}
	keys := s.Lookup(p.KeyVar)
	if len(keys) == 0 {
		return Connection{}, fmt.Errorf("%w for %s: set %s (any value will do for a local server)", ErrNoKey, m, p.KeyVar)
	}
	if !vouchedFor(s, p, address) {
		keys = slices.DeleteFunc(slices.Clone(keys), func(v settings.Value) bool { return v.Source == settings.Environment })
		if from := address.From; len(keys) == 0 {
			return Connection{}, fmt.Errorf("%w for %s, which only %s names: the environment's %s is not sent there; "+
				"set %s in the environment, or %[4]s in that file", ErrNoKey, address.Origin(), from.Source, p.KeyVar, from.Name)
		}
	}
	return Connection{BaseURL: address.URL.String(), Key: keys[0].Text, Transport: http.DefaultTransport, where: address.String()}, nil
}

// vouchedFor reports whether more than a file names an address: it is the
// provider's own, or the environment has it.
func vouchedFor(s settings.Settings, p settings.Provider, a settings.Address) bool {
	elsewhere := func(u *url.URL) bool { return settings.Address{URL: u}.Origin() != a.Origin() }
	known, err := p.Address(s.WithoutFiles().Lookup(p.URLVars...), elsewhere)
	return err == nil && known.Origin() == a.Origin()
}

func addressOf(s settings.Settings, p settings.Provider) (settings.Address, error) {
	return p.Address(s.Lookup(p.URLVars...), nil)
}

func providerOf(id run.Provider) settings.Provider {
	all := settings.Providers()
	return all[slices.IndexFunc(all, func(p settings.Provider) bool { return p.ID == id })]
}
