package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// A responsesReply reads OpenAI's Responses format.
type responsesReply struct {
	r              Response
	status, reason string
	items          []*growingItem
	byIndex        map[int64]*growingItem
}

// A growingItem is an output item, and the deltas that have come since.
type growingItem struct {
	item   gjson.Result
	done   bool
	deltas []gjson.Result
}

func (p *responsesReply) whole(body gjson.Result) {
	for name, value := range membersOf(body) {
		switch name {
		case "output":
			// A stream's last event may list the items again, or list none.
			var items []*growingItem
			for item := range elementsOf(value) {
				items = append(items, &growingItem{item: item, done: true})
			}
			if len(items) >= len(p.items) {
				p.items, p.byIndex = items, nil
			}
		case "status":
			p.status = value.Str
		case "incomplete_details":
			p.reason = value.Get("reason").Str
		case "usage":
			if value.IsObject() {
				p.r.Usage = openAIUsage(value)
			}
		default:
			p.r.readEnvelope(name, value)
		}
	}
}

func (p *responsesReply) event(data gjson.Result) {
	switch kind := data.Get("type").Str; kind {
	case "response.output_text.delta", "response.refusal.delta",
		"response.reasoning_text.delta", "response.reasoning_summary_text.delta",
		"response.function_call_arguments.delta", "response.custom_tool_call_input.delta",
		"response.mcp_call_arguments.delta":
		g := p.byIndex[data.Get("output_index").Int()]
		if g == nil && kind == "response.output_text.delta" {
			g = p.start(data)
			g.item = gjson.Parse(`{"role":"assistant"}`)
		}
		if g != nil {
			g.deltas = append(g.deltas, data)
		}
	case "response.output_item.added":
		p.start(data)
	case "response.output_item.done":
		g := p.byIndex[data.Get("output_index").Int()]
		if g == nil || g.done {
			g = p.start(data)
		}
		*g = growingItem{item: data.Get("item"), done: true}
	case "response.created", "response.queued", "response.in_progress":
		p.whole(data.Get("response"))
	case "response.completed", "response.incomplete", "response.failed":
		p.whole(data.Get("response"))
		p.status = strings.TrimPrefix(kind, "response.")
	case "error":
		p.r.Error = cmp.Or(errorText(data.Get("error")), errorText(data))
	case "":
		p.whole(data)
	}
}

func (p *responsesReply) start(data gjson.Result) *growingItem {
	if p.byIndex == nil {
		p.byIndex = map[int64]*growingItem{}
	}
	g := &growingItem{item: data.Get("item")}
	p.items = append(p.items, g)
	p.byIndex[data.Get("output_index").Int()] = g
	return g
}

// blocks returns the item's content. Deltas are read only if it was never finished.
func (g *growingItem) blocks() []Block {
	blocks := responsesItemMessage(g.item).Content
	if g.done || len(g.deltas) == 0 {
		return blocks
	}
	var text strings.Builder
	for _, data := range g.deltas {
		text.WriteString(data.Get("delta").Str)
	}
	switch kind := g.item.Get("type").Str; {
	case kind == "reasoning":
		blocks[0].Thinking += text.String()
	case kind == "custom_tool_call":
		blocks[0].Input = run.Quote(text.String())
	case strings.HasSuffix(kind, "_call"):
		blocks[0].Input = argumentsText(text.String())
	default:
		return []Block{{Type: BlockText, Text: text.String()}}
	}
	return blocks
}

func (p *responsesReply) response() Response {
	var list callList
	refused := false
	for _, g := range p.items {
		if !g.item.IsObject() {
			continue
		}
		refused = refused || g.item.Get("content.0.type").Str == "refusal"
		for _, b := range g.blocks() {
			p.r.Content = append(p.r.Content, b)
			switch {
			case b.Type == BlockToolUse:
				list.add(b, false)
			case b.Type == BlockToolResult: // the provider answered the call itself, as a hosted shell does
				list.settle(b.ToolUseID, ReadResult(b.Content, b.IsError))
			case strings.HasSuffix(b.Type, "_call"):
				if list.add(b, true); g.done {
					list.settle(b.ID, hostedResult(g.item))
				}
			}
		}
	}
	p.r.Calls = list.calls
	switch {
	case p.status == "completed":
		p.r.StopReason = list.finished(refused)
	case p.status == "failed":
		p.r.Error = cmp.Or(p.r.Error, "the response failed")
	case p.reason == "max_output_tokens":
		p.r.StopReason = stopMaxTokens
	case p.reason == "content_filter":
		p.r.StopReason = stopRefusal
	default:
		p.r.StopReason = p.reason
	}
	return p.r
}

// hostedResult reads what a tool that the provider ran gave back. Unless the
// request asked for more, that is often only a status.
func hostedResult(item gjson.Result) run.Result {
	result := run.Result{Error: errorText(item.Get("error"))}
	if item.Get("status").Str == "failed" {
		result.Error = cmp.Or(result.Error, "the tool failed")
	}
	switch output := firstOf(item, "output", "outputs", "results", "result", "action.sources"); {
	case item.Get("type").Str == "image_generation_call" && output.Str != "":
		mediaType := "image/" + cmp.Or(item.Get("output_format").Str, "png")
		source := stringsObject("type", "base64", "media_type", mediaType, "data", output.Str)
		result.Output = blocksJSON([]Block{{Type: BlockImage, Source: source}})
	case output.Exists():
		result.Output = resultOutput(output)
	case result.Error != "":
		result.Output = json.RawMessage("null")
	default:
		result.Output = pickedMembers(item, "status")
	}
	return result
}
