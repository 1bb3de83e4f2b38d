package agent

import (
	"encoding/json"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

const cacheMarker = `{"type":"ephemeral"}`

// messagesDialect writes Anthropic Messages.
type messagesDialect struct{}

// opening marks the system prompt for the cache, which covers the tools too, or
// else the last tool.
func (messagesDialect) opening(system string, tools []wire.Tool) ([]field, string, []json.RawMessage) {
	marker := literal("cache_control", cacheMarker)
	var prompt json.RawMessage
	if system != "" {
		prompt, marker = array(object(str("type", "text"), str("text", system), marker)), field{}
	}
	declared := make([]json.RawMessage, len(tools))
	for i, t := range tools {
		fields := []field{str("name", t.Name), optional("description", t.Description), {"input_schema", t.InputSchema}}
		if i == len(tools)-1 {
			fields = append(fields, marker)
		}
		declared[i] = object(fields...)
	}
	return []field{{"system", prompt}, {"tools", array(declared...)}}, "messages", nil
}

// withCacheMarker joins a request's parts, and marks the last block of the
// message with which body ends.
func withCacheMarker(body, tail []byte) []byte {
	at := len(body) - len("}]}")
	return slices.Concat(body[:at], []byte(`,"cache_control":`+cacheMarker), body[at:], tail)
}

func (messagesDialect) user(results []result, rest []wire.Block) []json.RawMessage {
	content := each(results, func(r result) json.RawMessage {
		fields := []field{str("type", wire.BlockToolResult), str("tool_use_id", r.callID), str("content", textOf(r.content, "\n"))}
		if len(ofType(r.content, wire.BlockText)) < len(r.content) {
			fields[2].value = array(each(r.content, blockJSON)...)
		}
		if r.failed {
			fields = append(fields, literal("is_error", "true"))
		}
		return object(fields...)
	})
	return message(wire.RoleUser, append(content, each(rest, blockJSON)...))
}

func (messagesDialect) assistant(t turn) []json.RawMessage {
	return message(wire.RoleAssistant, each(t.blocks, blockJSON))
}

// message returns the item of a role and its content, or none if that is empty.
func message(role string, content []json.RawMessage) []json.RawMessage {
	if len(content) == 0 {
		return nil
	}
	return []json.RawMessage{object(str("role", role), field{"content", array(content...)})}
}

func blockJSON(b wire.Block) json.RawMessage {
	data, _ := b.MarshalJSON() // cannot fail: a block's raw fields are well formed
	return compact(data)
}

func (messagesDialect) closing(p params, turns []turn) []field {
	return append(p.anthropic(resumesUnthought(turns, p.model)), literal("stream", "true"))
}

func (messagesDialect) keep(reply) kept { return kept{} }

func isThinking(b wire.Block) bool { return b.Type == wire.BlockThinking || b.Type == blockRedacted }

// readsThinking reports whether m accepts a thinking block from a turn that it
// did not write in this conversation.
func readsThinking(m, author run.Model, b wire.Block) bool {
	return m.Format == run.FormatMessages && author.Format == run.FormatMessages &&
		(b.Signature != "" || b.Type == blockRedacted) && !claudeOf(m.Name).bindsThinking()
}

// resumesUnthought reports whether m is asked to go on with a run of tool calls
// that did not begin with thinking it can read. Budgeted thinking must then stay off.
func resumesUnthought(turns []turn, m run.Model) bool {
	start := len(turns)
	for start > 0 && (turns[start-1].role == wire.RoleAssistant || turns[start-1].blocks[0].Type == wire.BlockToolResult) {
		start--
	}
	if start == len(turns) || len(turns[start].blocks) == 0 {
		return false
	}
	t := turns[start]
	return !isThinking(t.blocks[0]) || t.by != m && !readsThinking(m, t.by, t.blocks[0])
}
