package agent

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/wire"
)

// responsesDialect writes OpenAI Responses. The provider stores nothing: each
// request has the whole conversation, with the model's reasoning encrypted.
type responsesDialect struct{}

func (responsesDialect) opening(system string, tools []wire.Tool) ([]field, string, []json.RawMessage) {
	declared := each(tools, func(t wire.Tool) json.RawMessage {
		// Strict schemas, the default, would make every optional argument required.
		return object(str("type", "function"), str("name", t.Name), optional("description", t.Description),
			field{"parameters", t.InputSchema}, literal("strict", "false"))
	})
	return []field{optional("instructions", system), {"tools", array(declared...)}}, "input", nil
}

func (responsesDialect) user(results []result, rest []wire.Block) []json.RawMessage {
	items := each(results, func(r result) json.RawMessage {
		output := str("output", r.text())
		if images := ofType(r.content, wire.BlockImage); len(images) > 0 {
			output.value = array(each(append([]wire.Block{textBlock(r.text())}, images...), inputPart)...)
		}
		return object(str("type", "function_call_output"), str("call_id", r.callID), output)
	})
	return append(items, message(wire.RoleUser, each(rest, inputPart))...)
}

func inputPart(b wire.Block) json.RawMessage {
	if b.Type == wire.BlockImage {
		return object(str("type", "input_image"), str("image_url", imageURL(b)), str("detail", "auto"))
	}
	return object(str("type", "input_text"), str("text", b.Text))
}

func (responsesDialect) assistant(t turn) []json.RawMessage {
	if t.kept.items != nil {
		return t.kept.items
	}
	return each(t.blocks, func(b wire.Block) json.RawMessage {
		if b.Type == wire.BlockToolUse {
			return object(str("type", "function_call"), str("call_id", b.ID), str("name", b.Name), str("arguments", string(b.Input)))
		}
		return object(str("role", wire.RoleAssistant), str("content", b.Text))
	})
}

func (responsesDialect) closing(p params, _ []turn) []field {
	return append(p.responses(), literal("store", "false"), literal("stream", "true"))
}

// keep returns a reply's output items, or none if they cannot all go back.
func (responsesDialect) keep(r reply) kept {
	var output []gjson.Result
	for event := range r.events() {
		switch {
		case event.Get("type").Str == "response.output_item.done":
			output = append(output, event.Get("item"))
		case event.Get("output").IsArray():
			output = event.Get("output").Array()
		case event.Get("type").Str == "response.completed":
			if all := event.Get("response.output").Array(); len(all) >= len(output) {
				output = all
			}
		}
	}
	calls := 0
	for _, item := range output {
		switch item.Get("type").Str {
		case "reasoning":
			// With neither, the item is a reference to something that was not stored.
			if item.Get("encrypted_content").Str == "" && !item.Get("content.0").Exists() {
				return kept{}
			}
		case "function_call":
			if name := item.Get("name").Str; item.Get("call_id").Str != "" && name == wellFormed(name, maxName) {
				calls++
			}
		}
	}
	if len(output) == 0 || calls != len(ofType(r.Content, wire.BlockToolUse)) {
		return kept{}
	}
	return kept{items: each(output, func(item gjson.Result) json.RawMessage { return compact([]byte(item.Raw)) })}
}
