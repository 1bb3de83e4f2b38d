package wire

import (
	"fmt"
	"net/http"

	"github.com/retake/retake/internal/run"
)

// An ErrorReply is an error of Retake's own, in the shape of a provider's.
type ErrorReply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Refusal returns an error that agents do not retry. The official SDKs obey
// x-should-retry. The status is for those that do not: Claude Code tries other
// models after a 400, and Codex repeats a 409.
func Refusal(p run.Provider, message string) ErrorReply {
	status := http.StatusBadRequest
	if p == run.Anthropic {
		status = http.StatusConflict
	}
	r := newErrorReply(p, status, "invalid_request_error", message)
	r.Header.Set("X-Should-Retry", "false")
	return r
}

// BadGateway returns the error for a provider that could not be reached.
func BadGateway(p run.Provider, message string) ErrorReply {
	return newErrorReply(p, http.StatusBadGateway, "api_error", message)
}

func newErrorReply(p run.Provider, status int, kind, message string) ErrorReply {
	shape := `{"error":{"type":%q,"message":%s,"param":null,"code":"retake"}}`
	if p == run.Anthropic {
		shape = `{"type":"error","error":{"type":%q,"message":%s}}`
	}
	return ErrorReply{
		Status: status,
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   fmt.Appendf(nil, shape, kind, run.Quote("retake: "+message)),
	}
}
