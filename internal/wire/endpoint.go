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
