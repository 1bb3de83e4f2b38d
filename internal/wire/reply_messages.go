package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/retake/retake/internal/run"
)

// A messagesReply reads Anthropic's Messages format, and so the neutral one.
type messagesReply struct {
	r       Response
	growing []*growingBlock
	byIndex map[int64]*growingBlock
}

// A growingBlock is a streamed block: its start, and the deltas so far.
type growingBlock struct {
	start                            Block
	text, thinking, signature, input strings.Builder
	citations                        []string
}

func (m *messagesReply) whole(body gjson.Result) {
	for name, value := range membersOf(body) {
		switch name {
		case "content":
			m.r.Content = contentBlocks(value)
		case "stop_reason":
			m.r.StopReason = cmp.Or(value.Str, m.r.StopReason)
		case "usage":
			m.count(value)
		default:
			m.r.readEnvelope(name, value)
		}
	}
}

// count takes the counts that usage has. In a stream they are running totals.
func (m *messagesReply) count(usage gjson.Result) {
	u := &m.r.Usage
	for name, value := range membersOf(usage) {
		switch n := value.Int(); {
		case n <= 0:
		case name == "input_tokens":
			u.InputTokens = n
		case name == "output_tokens":
			u.OutputTokens = n
		case name == "cache_read_input_tokens":
			u.CacheReadTokens = n
		case name == "cache_creation_input_tokens":
			u.CacheWriteTokens = n
		}
	}
}

func (m *messagesReply) event(data gjson.Result) {
	switch data.Get("type").Str {
	case "content_block_delta":
		if g := m.byIndex[data.Get("index").Int()]; g != nil {
			g.add(data.Get("delta"))
		}
	case "content_block_start":
		if m.byIndex == nil {
			m.byIndex = map[int64]*growingBlock{}
		}
		g := &growingBlock{start: anthropicBlock(data.Get("content_block"))}
		m.growing = append(m.growing, g)
		m.byIndex[data.Get("index").Int()] = g
	case "message_start":
		m.whole(data.Get("message"))
	case "message_delta":
		m.whole(data.Get("delta"))
		m.count(data.Get("usage"))
	case "error", "":
		m.whole(data)
	}
}

func (g *growingBlock) add(delta gjson.Result) {
	for name, value := range membersOf(delta) {
		switch name {
		case "text":
			g.text.WriteString(value.Str)
		case "thinking":
			g.thinking.WriteString(value.Str)
		case "signature":
			g.signature.WriteString(value.Str)
		case "partial_json":
			g.input.WriteString(value.Str)
		case "citation":
			if raw := rawValue(value); raw != nil {
				g.citations = append(g.citations, string(raw))
			}
		}
	}
}

// block returns what the block would have been in a whole reply.
func (g *growingBlock) block() Block {
	b := g.start
	if b.Raw == nil && len(g.citations) > 0 {
		b.Raw, _ = b.MarshalJSON() // cannot fail: see rawValue
	}
	set := func(name string, value []byte) {
		if b.Raw != nil {
			b.Raw, _ = sjson.SetRawBytes(b.Raw, name, value) // fails only for a bad name
		}
	}
	grow := func(name string, field *string, more *strings.Builder) {
		if *field += more.String(); more.Len() > 0 && b.Raw != nil {
			set(name, run.Quote(*field))
		}
	}
	grow("text", &b.Text, &g.text)
	grow("thinking", &b.Thinking, &g.thinking)
	grow("signature", &b.Signature, &g.signature)
	if g.input.Len() > 0 {
		b.Input = argumentsText(g.input.String())
		set("input", b.Input)
	}
	if len(g.citations) > 0 {
		set("citations", []byte("["+strings.Join(g.citations, ",")+"]"))
	}
	return b
}

func (m *messagesReply) response() Response {
	m.r.Content = slices.Grow(m.r.Content, len(m.growing))
	for _, g := range m.growing {
		m.r.Content = append(m.r.Content, g.block())
	}
	var list callList
	for _, b := range m.r.Content {
		switch {
		case strings.HasSuffix(b.Type, BlockToolUse):
			list.add(b, b.Type != BlockToolUse)
		case strings.HasSuffix(b.Type, "_"+BlockToolResult):
			result := ReadResult(b.Content, b.IsError)
			result.Error = cmp.Or(result.Error, gjson.GetBytes(b.Content, "error_code").Str)
			list.settle(b.ToolUseID, result)
		}
	}
	m.r.Calls = list.calls
	return m.r
}
