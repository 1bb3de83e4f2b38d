package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// The neutral reasons why a reply ended.
const (
	stopEndTurn   = "end_turn"
	stopToolUse   = "tool_use"
	stopMaxTokens = "max_tokens"
	stopRefusal   = "refusal"
)

// maxErrorRunes bounds the message taken from an error reply of no known shape.
const maxErrorRunes = 500

// A replyReader gathers one format's reply.
type replyReader interface {
	// whole reads a reply that is one JSON object.
	whole(body gjson.Result)
	// event reads the next event of a stream.
	event(data gjson.Result)
	response() Response
}

// ReadResponse returns the neutral view of x's reply, whole or streamed, as far
// as it came. Content is never nil. Of several choices it reads the first.
func ReadResponse(x *run.Exchange) Response {
	var reader replyReader
	switch x.Format {
	case run.FormatMessages, run.FormatNeutral:
		reader = &messagesReply{}
	case run.FormatChat:
		reader = &chatReply{}
	case run.FormatResponses:
		reader = &responsesReply{}
	default:
		reader = &plainReply{}
	}
	body := strings.TrimPrefix(string(x.Response), byteOrderMark)
	if isEventStream(body) {
		for data := range streamEvents(body) {
			reader.event(data)
		}
	} else if v := gjson.Parse(body); v.IsArray() {
		reader.whole(v.Get("0")) // Google wraps its errors in an array
	} else {
		reader.whole(v)
	}
	r := reader.response()
	if r.Content == nil {
		r.Content = []Block{}
	}
	r.RequestID = cmp.Or(headerValue(x.Header, "Request-Id"), headerValue(x.Header, "X-Request-Id"), r.RequestID)
	if r.Error == "" && x.Status >= http.StatusBadRequest {
		r.Error = failureText(x.Status, body)
	}
	return r
}

func headerValue(header map[string][]string, name string) string {
	for key, values := range header {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}

// errorText reads an "error" member: a message, or an object with one.
func errorText(v gjson.Result) string {
	if !v.IsObject() {
		return v.Str
	}
	return cmp.Or(v.Get("message").Str, firstOf(v, "code", "type").String(), "unknown error")
}

// failureText words an error reply that has no "error" member.
func failureText(status int, body string) string {
	if message := firstOf(gjson.Parse(body), "message", "detail").Str; message != "" {
		return message
	}
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	if body = strings.TrimSpace(body); body != "" && utf8.ValidString(body) {
		text += ": " + clipRunes(body, maxErrorRunes)
	}
	return text
}

// readEnvelope takes a member that every format's reply may have.
func (r *Response) readEnvelope(name string, value gjson.Result) {
	switch name {
	case "id":
		r.ID = cmp.Or(r.ID, value.Str)
	case "model", "model_served":
		r.ModelServed = cmp.Or(value.Str, r.ModelServed)
	case "request_id":
		r.RequestID = value.Str
	case "error":
		r.Error = cmp.Or(errorText(value), r.Error)
	}
}

// openAIUsage reads the counts of either of OpenAI's formats.
func openAIUsage(v gjson.Result) run.Usage {
	count := func(paths ...string) int64 { return max(firstOf(v, paths...).Int(), 0) }
	input := count("prompt_tokens", "input_tokens")
	u := run.Usage{
		OutputTokens: count("completion_tokens", "output_tokens"),
		CacheReadTokens: count("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
			"prompt_cache_hit_tokens"),
		CacheWriteTokens: count("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
			"cache_creation_input_tokens"),
	}
	u.InputTokens = max(max(input-u.CacheReadTokens, 0)-u.CacheWriteTokens, 0)
	if input > 0 {
		// Some providers count reasoning in the total alone.
		u.OutputTokens = max(u.OutputTokens, count("total_tokens")-input)
	}
	return u
}

// A callList gathers a reply's tool calls, and the results that came with them.
type callList struct {
	calls []run.ToolCall
	byID  map[string]int
}

// add takes a call. One of the provider's own is unanswered until settled.
func (l *callList) add(b Block, server bool) {
	if l.byID == nil {
		l.byID = map[string]int{}
	}
	l.byID[b.ID] = len(l.calls)
	call := run.ToolCall{Name: b.Name, CallID: b.ID, Arguments: b.Input, Server: server, Unanswered: server}
	if len(b.Input) == 0 || b.Input[0] != '{' && b.Input[0] != '"' {
		call.Arguments = argumentsOf(gjson.ParseBytes(b.Input))
	}
	if server {
		call.Result.Output = json.RawMessage("null")
	}
	l.calls = append(l.calls, call)
}

// settle gives the latest call with that id a result from within the reply.
func (l *callList) settle(id string, result run.Result) {
	if i, ok := l.byID[id]; ok {
		l.calls[i].Result, l.calls[i].Server, l.calls[i].Unanswered = result, true, false
	}
}

// finished returns why a reply that ran to its end stopped.
func (l *callList) finished(refused bool) string {
	for _, call := range l.calls {
		if !call.Server {
			return stopToolUse
		}
	}
	if refused {
		return stopRefusal
	}
	return stopEndTurn
}

// A plainReply reads what it can from an endpoint of no known format.
type plainReply struct{ r Response }

func (p *plainReply) whole(body gjson.Result) {
	for name, value := range membersOf(body) {
		p.r.readEnvelope(name, value)
		if name == "usage" && value.IsObject() {
			p.r.Usage = openAIUsage(value)
		}
	}
}

func (p *plainReply) event(data gjson.Result) { p.whole(data) }

func (p *plainReply) response() Response { return p.r }
