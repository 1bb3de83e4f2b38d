package wire

import (
	"net/http"
	"strings"

	"github.com/retake/retake/internal/run"
)

// Endpoint returns a URL path less its leading /v1, so that a call is the same
// call whichever side of the base URL the version stands on.
func Endpoint(path string) string {
	for path == "/v1" || strings.HasPrefix(path, "/v1/") {
		path = path[len("/v1"):]
	}
	return path
}

// EndpointIn returns the endpoint of a provider's whole URL path, whatever its base.
func EndpointIn(path string) string {
	for _, known := range []string{"/chat/completions", "/responses", "/v1/messages"} {
		if strings.HasSuffix(path, known) {
			return Endpoint(known)
		}
	}
	if i := strings.LastIndex(path, "/v1/"); i >= 0 {
		return Endpoint(path[i:])
	}
	return path
}

// ProviderOf tells whose API a request is meant for.
func ProviderOf(method, endpoint string, header http.Header) run.Provider {
	if f := FormatOf(method, endpoint); f == run.FormatChat || f == run.FormatResponses {
		return run.OpenAI
	}
	if strings.HasPrefix(endpoint, "/messages") || header.Get("Anthropic-Version") != "" || header.Get("X-Api-Key") != "" {
		return run.Anthropic
	}
	return run.OpenAI
}

// FormatOf tells the format of a call from its method and endpoint.
func FormatOf(method, endpoint string) run.Format {
	endpoint = strings.TrimSuffix(endpoint, "/")
	switch {
	case method != http.MethodPost:
		return run.FormatPlain
	case endpoint == "/messages" || strings.HasSuffix(endpoint, "/v1/messages"):
		return run.FormatMessages
	case strings.HasSuffix(endpoint, "/chat/completions"):
		return run.FormatChat
	case strings.HasSuffix(endpoint, "/responses"):
		return run.FormatResponses
	}
	return run.FormatPlain
}

// ShapeOf returns the format in which a call's request is written. That is the
// call's own, except where a plain exchange sends a conversation to be counted
// or compacted. path is an endpoint, and may have a query.
func ShapeOf(f run.Format, path string) run.Format {
	switch endpoint, _, _ := strings.Cut(path, "?"); {
	case f != run.FormatPlain:
	case strings.HasSuffix(endpoint, "/messages/count_tokens"):
		return run.FormatMessages
	case strings.HasSuffix(endpoint, "/responses/compact"), strings.HasSuffix(endpoint, "/responses/input_tokens"):
		return run.FormatResponses
	}
	return f
}
