package providertest

import (
	"encoding/json"
	"net/http"
)

// A block is a Messages content block: whole, and as a stream builds it.
type block struct {
	whole, start object
	deltas       []object
}

func (a answer) blocks() []block {
	var blocks []block
	add := func(whole, empty object, kind, field, text string) {
		b := block{whole: whole, start: whole.with(empty)}
		for _, piece := range deltas(text) {
			b.deltas = append(b.deltas, object{"type": kind, field: piece})
		}
		if signature, ok := whole["signature"]; ok {
			b.deltas = append(b.deltas, object{"type": "signature_delta", "signature": signature})
		}
		blocks = append(blocks, b)
	}
	if a.Thinking != "" {
		add(object{"type": "thinking", "thinking": a.Thinking, "signature": newID("sig")},
			object{"thinking": "", "signature": ""}, "thinking_delta", "thinking", a.Thinking)
	}
	if a.Text != "" {
		add(object{"type": "text", "text": a.Text}, object{"text": ""}, "text_delta", "text", a.Text)
	}
	for _, call := range a.Calls {
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.Arguments)},
			object{"input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
	return blocks
}

func (a answer) writeMessage(w http.ResponseWriter) {
	stop := object{"stop_reason": "end_turn", "stop_sequence": nil}
	if len(a.Calls) > 0 {
		stop["stop_reason"] = "tool_use"
	}
	usage := object{"input_tokens": a.inputTokens(), "output_tokens": a.outputTokens()}
	message := object{
		"id": newID("msg_"), "type": "message", "role": "assistant", "model": a.turn.Model,
		"content": []object{}, "stop_reason": nil, "stop_sequence": nil, "usage": usage.with(object{"output_tokens": 1}),
	}
	if !a.turn.Stream {
		content := []object{}
		for _, b := range a.blocks() {
			content = append(content, b.whole)
		}
		writeJSON(w, http.StatusOK, message.with(stop).with(object{"content": content, "usage": usage}))
		return
	}

	s := newStream(w)
	s.event("message_start", object{"message": message})
	s.event("ping", object{})
	for i, b := range a.blocks() {
		s.event("content_block_start", object{"index": i, "content_block": b.start})
		for _, delta := range b.deltas {
			s.event("content_block_delta", object{"index": i, "delta": delta})
		}
		s.event("content_block_stop", object{"index": i})
	}
	s.event("message_delta", object{"delta": stop, "usage": usage})
	s.event("message_stop", object{})
}
