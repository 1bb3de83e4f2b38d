package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// Types of block for which wire has no name.
const (
	blockDocument = "document"
	blockRedacted = "redacted_thinking"
)

// maxDescribed bounds, in bytes, what is told of a block that cannot be sent.
const maxDescribed = 4000

// adopt makes turns of a conversation recorded in format f. The person speaks
// first, the roles alternate, and each call has one result, unless it is in the last turn.
func adopt(history []wire.Message, f run.Format) []turn {
	var turns []turn
	for _, m := range history {
		role := wire.RoleUser
		if m.Role == wire.RoleAssistant {
			role = m.Role
		}
		for _, b := range m.Content {
			if b.Type == wire.BlockText && blank(b.Text) {
				continue
			}
			if m.Role == wire.RoleSystem && b.Type == wire.BlockText {
				b = textBlock("<system-reminder>\n" + b.Text + "\n</system-reminder>")
			}
			if len(turns) == 0 && role == wire.RoleAssistant {
				turns = append(turns, said("Begin."))
			}
			if len(turns) == 0 || turns[len(turns)-1].role != role {
				turns = append(turns, turn{role: role, by: run.Model{Format: f}})
			}
			last := &turns[len(turns)-1]
			last.blocks = append(last.blocks, b)
		}
	}
	var calls []wire.Block
	for i, t := range turns {
		if t.role == wire.RoleAssistant {
			calls = t.calls()
			turns[i].blocks = paired(nil, t.blocks)
		} else {
			turns[i].blocks = paired(calls, t.blocks)
		}
	}
	return turns
}

// paired returns a result for each call, then the rest of blocks. Calls that share
// an id take its results in order; a result that answers no call becomes text.
func paired(calls, blocks []wire.Block) []wire.Block {
	out := make([]wire.Block, len(calls), len(calls)+len(blocks))
	waiting := map[string][]int{}
	for i, call := range calls {
		out[i] = ResultBlock(run.ToolCall{CallID: call.ID, Result: failure("no result was recorded for this call")})
		waiting[call.ID] = append(waiting[call.ID], i)
	}
	for _, b := range blocks {
		switch places := waiting[b.ToolUseID]; {
		case b.Type != wire.BlockToolResult:
			out = append(out, b)
		case len(places) > 0:
			out[places[0]], waiting[b.ToolUseID] = b, places[1:]
		default:
			out = append(append(out, textBlock("[The result of an earlier tool call, "+b.ToolUseID+"]")), contentOf(b)...)
		}
	}
	return out
}

// contentOf returns a tool result's content as blocks.
func contentOf(result wire.Block) []wire.Block {
	if blocks, ok := blocksIn(result.Content); ok {
		return blocks
	}
	return []wire.Block{textBlock(run.Result{Output: result.Content}.Text())}
}

// blocksIn reads content, and reports whether it is a list of blocks.
func blocksIn(content json.RawMessage) ([]wire.Block, bool) {
	var blocks []wire.Block
	if len(content) == 0 || content[0] != '[' || json.Unmarshal(content, &blocks) != nil {
		return nil, false
	}
	return blocks, len(blocks) > 0 && !slices.ContainsFunc(blocks, func(b wire.Block) bool { return b.Type == "" })
}

// portable returns blocks that a person or a tool gave, as text and the media
// that a request in format f can hold.
func portable(blocks []wire.Block, f run.Format) []wire.Block {
	var out []wire.Block
	for _, b := range blocks {
		switch source := gjson.GetBytes(b.Source, "type").Str; {
		case b.Type == wire.BlockText:
			if !blank(b.Text) {
				out = append(out, textBlock(b.Text))
			}
		case source != "base64" && source != "url":
			out = append(out, described(b))
		case b.Type == wire.BlockImage, b.Type == blockDocument && f == run.FormatMessages:
			out = append(out, wire.Block{Type: b.Type, Source: b.Source})
		default:
			out = append(out, described(b))
		}
	}
	return out
}

// described puts into words a block that cannot be sent as it is, such as the
// work of a tool that a provider ran, or a file that one holds.
func described(b wire.Block) wire.Block {
	if source := gjson.ParseBytes(b.Source); source.Get("type").Str == "text" && !blank(source.Get("data").Str) {
		return textBlock(source.Get("data").Str)
	}
	var v any
	if data, err := b.MarshalJSON(); err == nil && json.Unmarshal(data, &v) == nil {
		dropOpaque(v)
	}
	data, _ := marshal(v) // cannot fail: v came from JSON
	text := string(data)
	if len(text) > maxDescribed {
		text = strings.ToValidUTF8(text[:maxDescribed], "") + "…"
	}
	return textBlock(fmt.Sprintf("[%s, given here as text: %s]", cmp.Or(b.Type, "A block"), text))
}

// dropOpaque removes from decoded JSON what means nothing to a model that reads it as text.
func dropOpaque(v any) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			dropOpaque(element)
		}
	case map[string]any:
		for name, member := range v {
			if strings.HasPrefix(name, "encrypted_") || slices.Contains([]string{"data", "file_data", "signature", "cache_control"}, name) {
				delete(v, name)
			}
			dropOpaque(member)
		}
	}
}
