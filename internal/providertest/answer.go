package providertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// An answer is a reply whose calls all have ids and arguments, with its turn.
type answer struct {
	Reply
	turn Turn
}

func (a answer) inputTokens() int { return tokens(len(a.turn.Body)) }

func (a answer) outputTokens() int {
	size := len(a.Text) + len(a.Thinking)
	for _, call := range a.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return tokens(size)
}

// tokens estimates four bytes to a token.
func tokens(size int) int { return size/4 + 1 }

type object map[string]any

// with returns a copy of o with some fields replaced.
func (o object) with(fields object) object {
	c := maps.Clone(o)
	maps.Copy(c, fields)
	return c
}

// encode panics, which fails the request, if a script's arguments for a format
// that embeds them are not JSON.
func encode(o object) []byte {
	data, err := json.Marshal(o)
	if err != nil {
		panic(fmt.Sprintf("providertest: encode the scripted reply: %v", err))
	}
	return data
}

func writeJSON(w http.ResponseWriter, status int, o object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(o)) // a client may hang up
}

// writeError answers in the shape of the provider that r was meant for.
func writeError(w http.ResponseWriter, r *http.Request, status int, message string) {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusNotFound:
		kind = "not_found_error"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	detail := object{"type": kind, "message": message}
	if r.Header.Get("Anthropic-Version") != "" || strings.Contains(r.URL.Path, "/messages") {
		writeJSON(w, status, object{"type": "error", "error": detail})
		return
	}
	writeJSON(w, status, object{"error": detail.with(object{"param": nil, "code": nil})})
}

// A stream writes server-sent events, and flushes each.
type stream struct{ w http.ResponseWriter }

func newStream(w http.ResponseWriter) stream {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	return stream{w}
}

func (s stream) event(kind string, fields object) {
	fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(encode(fields.with(object{"type": kind})))
}

func (s stream) data(data []byte) {
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush() // a client may hang up
}

// deltas cuts text into as many as four pieces, between characters.
func deltas(text string) []string {
	runes := []rune(text)
	var pieces []string
	for piece := range slices.Chunk(runes, len(runes)/4+1) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}
