package diff

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// The fields that a [Row] may list. A change to the definition of an offered
// tool is named FieldTools, a dot, and the tool's name.
const (
	FieldModel     = "model"
	FieldSystem    = "system"
	FieldTools     = "tools"
	FieldPrompt    = "prompt" // what a request adds to the conversation
	FieldThinking  = "thinking"
	FieldReply     = "reply"
	FieldCalls     = "calls"
	FieldArguments = "arguments"
	FieldResult    = "result"
	FieldError     = "error"
	FieldRequest   = "request"
	FieldResponse  = "response"
	FieldDecision  = "decision"
	FieldReasoning = "reasoning"
	FieldOptions   = "options"
	FieldValue     = "value"
)

type field struct{ name, text string }

// A content is what counts of an event when runs are compared. Events of one
// kind list the same fields in the same order, with "" for one that is absent.
type content struct {
	event *run.Event
	// name and the event's type say which events are alike.
	name string
	// input is what the event was given, and output what came of it.
	input  field
	output []field
	// asks names the tools that a reply calls.
	asks string

	// unread is set while an exchange's request has not been loaded.
	unread bool
	// opens is set for a run's first request, all of which is new.
	opens bool
	settings
}

// newContent reads all of an event but its request.
func newContent(e *run.Event, opening run.Hash) *content {
	c := &content{event: e, name: nameOf(e)}
	switch {
	case e.Tool != nil:
		c.readTool(e.Tool)
	case c.isModelCall():
		c.opens = e.Exchange.Request == opening
		c.readReply(e.Exchange)
	case e.Exchange != nil:
		c.unread = true
		c.output = []field{{FieldResponse, canonical(e.Exchange.Response)}, {FieldError, failure(e.Exchange, "")}}
	case e.Decision != nil:
		d := e.Decision
		c.input = field{FieldOptions, canonical(d.Alternatives)}
		c.output = []field{{FieldDecision, d.Decision}, {FieldReasoning, d.Reasoning}}
	case e.Runtime != nil:
		c.output = []field{{FieldValue, canonical(e.Runtime.Value)}}
	}
	return c
}

func nameOf(e *run.Event) string {
	switch {
	case e.Tool != nil:
		return e.Tool.Name
	case e.Exchange != nil && !e.IsModelCall():
		path, _, _ := strings.Cut(e.Exchange.Path, "?")
		return e.Exchange.Method + " " + path
	case e.Decision != nil:
		return e.Decision.Label
	case e.Runtime != nil:
		return e.Runtime.Kind
	}
	return ""
}

func (c *content) isModelCall() bool {
	return c.event.IsModelCall()
}

func (c *content) readTool(t *run.ToolCall) {
	c.input = field{FieldArguments, canonical(t.Arguments)}
	result, failed := "", t.Result.Error
	switch {
	case t.Unanswered:
		failed = "unanswered"
	case failed == "":
		result = canonical(t.Result.Output)
	}
	c.output = []field{{FieldResult, result}, {FieldError, failed}}
}

func (c *content) readReply(x *run.Exchange) {
	reply := wire.ReadResponse(x)
	var thinking, text, calls, names []string
	for _, b := range reply.Content {
		switch b.Type {
		case wire.BlockThinking:
			thinking = append(thinking, b.Thinking)
		case wire.BlockText, wire.BlockImage:
			text = append(text, blockText(b))
		}
	}
	for _, call := range reply.Calls {
		calls, names = append(calls, call.Name+" "+canonical(call.Arguments)), append(names, call.Name)
	}
	c.unread, c.asks = true, strings.Join(names, "\n")
	c.output = []field{
		{FieldThinking, joinLines(thinking)},
		{FieldReply, joinLines(text)},
		{FieldCalls, joinLines(calls)},
		{FieldError, failure(x, reply.Error)},
	}
}

// failure says how an exchange failed. A fault's cause is left out, as it names
// ports and addresses that differ from run to run.
func failure(x *run.Exchange, message string) string {
	switch {
	case x.Fault != "":
		return string(x.Fault)
	case x.Status >= 400:
		return strings.TrimSpace(strconv.Itoa(x.Status) + " " + message)
	}
	return message
}

// added returns the text that messages add to the conversation.
func (c *content) added(messages []wire.Message) string {
	if !c.opens {
		messages = messages[History(messages):]
	}
	var parts []string
	for _, m := range messages {
		for _, b := range m.Content {
			if b.Type == wire.BlockToolResult && !c.opens {
				continue // it has its own row
			}
			text := blockText(b)
			if text != "" && m.Role != wire.RoleUser {
				text = m.Role + ": " + text
			}
			parts = append(parts, text)
		}
	}
	return joinLines(parts)
}

// blockText returns a block as text, less its ids and signatures.
func blockText(b wire.Block) string {
	switch b.Type {
	case wire.BlockText:
		return b.Text
	case wire.BlockThinking:
		return b.Thinking
	case wire.BlockToolUse:
		return b.Name + " " + canonical(b.Input)
	case wire.BlockToolResult:
		return canonical(b.Content)
	}
	var members map[string]json.RawMessage
	if len(b.Source) > 0 || json.Unmarshal(b.Raw, &members) != nil {
		return b.Type + " " + canonical(b.Source)
	}
	for _, name := range []string{"type", "id", "call_id", "tool_use_id", "signature", "cache_control"} {
		delete(members, name)
	}
	rest, _ := json.Marshal(members) // they were just decoded
	return b.Type + " " + canonical(rest)
}

func joinLines(texts []string) string {
	return strings.Join(slices.DeleteFunc(texts, func(s string) bool { return s == "" }), "\n")
}

// kind is equal for events that are alike: one tool, or two model calls.
func (c *content) kind() string { return string(c.event.Type) + "\x00" + c.name }

func (c *content) fields() []field { return append([]field{c.input}, c.output...) }

// size counts the bytes of the fields.
func (c *content) size() (n int) {
	for _, f := range c.fields() {
		n += len(f.text)
	}
	return n
}
