package settings

import (
	"fmt"
	"net/url"

	"github.com/retake/retake/internal/run"
)

// A Provider names the variables that a provider's SDKs read.
type Provider struct {
	ID   run.Provider
	Name string
	// URLVars has the official SDKs' variable, then LangChain's.
	URLVars    []string
	KeyVar     string
	DefaultURL string
}

// Providers lists the providers.
func Providers() []Provider {
	return []Provider{
		{run.Anthropic, "Anthropic", []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"}, "ANTHROPIC_API_KEY", "https://api.anthropic.com"},
		{run.OpenAI, "OpenAI", []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, "OPENAI_API_KEY", "https://api.openai.com/v1"},
	}
}

// An Address is a provider's base URL.
type Address struct {
	URL *url.URL
	// From is the setting that gave it; the zero Value for the provider's default.
	From Value
}

// Address returns the first of the values that skip does not refuse, or else the
// provider's default. skip may be nil.
func (p Provider) Address(values []Value, skip func(*url.URL) bool) (Address, error) {
	for _, v := range values {
		u, err := url.Parse(v.Text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			// The value may hold a password, so it is not repeated.
			return Address{}, fmt.Errorf("%s in %s is not a URL that starts with http:// or https://", v.Name, v.Source)
		}
		if skip == nil || !skip(u) {
			return Address{u, v}, nil
		}
	}
	u, err := url.Parse(p.DefaultURL)
	return Address{URL: u}, err
}

// Origin returns the scheme and host: the part of the address that holds no credential.
func (a Address) Origin() string { return a.URL.Scheme + "://" + a.URL.Host }

// String describes the address for its owner, without user, password or query.
func (a Address) String() string {
	text := a.Origin() + a.URL.Path
	if a.From.Source != "" && a.From.Source != Environment {
		text += " (from " + a.From.Source + ")"
	}
	return text
}
