package wire

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// A chatReply reads the Chat Completions format. A chunk has the shape of a
// whole reply, with a delta in place of the message.
type chatReply struct {
	r    Response
	turn chatTurn
}

func (c *chatReply) whole(body gjson.Result) { c.event(body) }

func (c *chatReply) event(data gjson.Result) {
	for name, value := range membersOf(data) {
		switch name {
		case "choices":
			for choice := range elementsOf(value) {
				if choice.Get("index").Int() == 0 {
					c.choice(choice)
				}
			}
		case "usage":
			c.count(value)
		case "x_groq":
			c.r.RequestID = cmp.Or(value.Get("id").Str, c.r.RequestID)
			c.count(value.Get("usage"))
		default:
			c.r.readEnvelope(name, value)
		}
	}
}

func (c *chatReply) count(usage gjson.Result) {
	if usage.IsObject() {
		c.r.Usage = cmp.Or(openAIUsage(usage), c.r.Usage)
	}
}

func (c *chatReply) choice(choice gjson.Result) {
	var message, delta gjson.Result
	for name, value := range membersOf(choice) {
		switch name {
		case "message":
			message = value
		case "delta":
			delta = value
		case "finish_reason":
			c.r.StopReason = cmp.Or(value.Str, c.r.StopReason)
		case "error":
			c.r.readEnvelope(name, value)
		}
	}
	// Some servers repeat the message so far beside each delta.
	if delta.IsObject() && (len(delta.Raw) > len("{}") || !message.IsObject()) {
		c.turn.add(delta, true)
	} else if message.IsObject() {
		c.turn = chatTurn{}
		c.turn.add(message, false)
	}
}

func (c *chatReply) response() Response {
	c.r.Content = c.turn.blocks()
	var list callList
	for _, b := range c.r.Content {
		if b.Type == BlockToolUse {
			list.add(b, false)
		}
	}
	c.r.Calls = list.calls
	switch c.r.StopReason {
	case "stop":
		c.r.StopReason = list.finished(c.turn.refused)
	case "tool_calls", "function_call":
		c.r.StopReason = stopToolUse
	case "length":
		c.r.StopReason = stopMaxTokens
	case "content_filter":
		c.r.StopReason = stopRefusal
	}
	return c.r
}

// A chatTurn gathers an assistant's message, from the message or from its deltas.
type chatTurn struct {
	text strings.Builder
	// Gateways send the same thinking both plainly and as details.
	thinking, details strings.Builder
	signature         string
	refused           bool
	others            []Block

	calls   []*chatCall
	byIndex map[int64]*chatCall
	byID    map[string]*chatCall
}

type chatCall struct {
	id, name  string
	custom    bool
	arguments strings.Builder
	brackets  bracketCount
}

func (t *chatTurn) add(message gjson.Result, streamed bool) {
	var thinking string
	for name, value := range membersOf(message) {
		switch name {
		case "content":
			t.addContent(value)
		case "refusal":
			t.text.WriteString(value.Str)
			t.refused = t.refused || value.Str != ""
		case "reasoning_content", "reasoning":
			thinking = cmp.Or(thinking, value.Str)
		case "reasoning_details", "thinking_blocks":
			for detail := range elementsOf(value) {
				t.details.WriteString(firstOf(detail, "text", "summary", "thinking").Str)
				t.signature = cmp.Or(firstOf(detail, "signature", "data").Str, t.signature)
			}
		case "tool_calls":
			for call := range elementsOf(value) {
				t.addCall(call, firstOf(call, "function", "custom"), streamed)
			}
		case "function_call":
			if value.IsObject() {
				t.addCall(gjson.Result{}, value, streamed)
			}
		}
	}
	t.thinking.WriteString(thinking)
}

func (t *chatTurn) addContent(content gjson.Result) {
	t.text.WriteString(content.Str)
	for part := range elementsOf(content) {
		switch b := partBlock(part); b.Type {
		case BlockText:
			t.text.WriteString(b.Text)
		case BlockThinking:
			t.thinking.WriteString(joinedText(contentBlocks(part.Get("thinking")), ""))
			t.signature = cmp.Or(b.Signature, t.signature)
		default:
			t.others = append(t.others, b)
		}
	}
}

// addCall takes a call, or a piece of one; function holds its name and arguments.
func (t *chatTurn) addCall(piece, function gjson.Result, streamed bool) {
	id, index := piece.Get("id").Str, piece.Get("index")
	name, arguments := function.Get("name").Str, argumentsSource(firstOf(function, "arguments", "input"))

	var call *chatCall
	switch {
	case !streamed || len(t.calls) == 0:
	case index.Type == gjson.Number:
		call = t.byIndex[index.Int()]
	case id != "" && name == "" && t.byID[id] != nil:
		call = t.byID[id]
	default:
		call = t.calls[len(t.calls)-1]
	}
	if call == nil || call.isFollowedBy(id, name, arguments) {
		call = &chatCall{custom: piece.Get("custom").IsObject()}
		t.calls = append(t.calls, call)
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	call.arguments.WriteString(arguments)
	if !streamed {
		return
	}
	countBrackets(&call.brackets, arguments)
	if t.byIndex == nil {
		t.byIndex, t.byID = map[int64]*chatCall{}, map[string]*chatCall{}
	}
	t.byIndex[index.Int()], t.byID[call.id] = call, call
}

// isFollowedBy reports whether a piece that seems to belong to c starts another
// call. Providers omit or repeat indexes and ids, and some repeat the name in
// every piece, so none of those settles it alone.
func (c *chatCall) isFollowedBy(id, name, arguments string) bool {
	if name == "" || c.name == "" {
		return false
	}
	whole := !c.custom && c.arguments.Len() > 0 && c.brackets.depth == 0
	return name != c.name || id != "" && c.id != "" && id != c.id || whole && strings.HasPrefix(arguments, "{")
}

func (t *chatTurn) blocks() []Block {
	blocks := []Block{}
	if thinking := cmp.Or(t.thinking.String(), t.details.String()); thinking != "" || t.signature != "" {
		blocks = append(blocks, Block{Type: BlockThinking, Thinking: thinking, Signature: t.signature})
	}
	if t.text.Len() > 0 {
		blocks = append(blocks, Block{Type: BlockText, Text: t.text.String()})
	}
	blocks = append(blocks, t.others...)
	for _, call := range t.calls {
		b := Block{Type: BlockToolUse, ID: call.id, Name: call.name}
		if call.custom {
			b.Input = run.Quote(call.arguments.String())
		} else {
			b.Input = argumentsText(call.arguments.String())
		}
		blocks = append(blocks, b)
	}
	return blocks
}
