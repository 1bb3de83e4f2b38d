package providertest

import (
	"net/http"
	"slices"
	"time"
)

// An item is a Responses output item: whole, and as a stream builds it.
type item struct {
	whole, start object
	steps        []step
}

// A step is a stream event within an item. Its kind lacks "response.".
type step struct {
	kind   string
	fields object
}

// textSteps streams text as kind.delta events and one kind.done, all with the
// given fields.
func textSteps(kind, field, text string, fields object) []step {
	var steps []step
	for _, piece := range deltas(text) {
		steps = append(steps, step{kind + ".delta", fields.with(object{"delta": piece})})
	}
	return append(steps, step{kind + ".done", fields.with(object{field: text})})
}

// partSteps streams a part of an item: its opening, its text and its close.
func partSteps(partKind, textKind string, part, fields object, text string) []step {
	return slices.Concat(
		[]step{{partKind + ".added", fields.with(object{"part": part.with(object{"text": ""})})}},
		textSteps(textKind, "text", text, fields),
		[]step{{partKind + ".done", fields.with(object{"part": part})}},
	)
}

func reasoningItem(text string) item {
	part := object{"type": "summary_text", "text": text}
	whole := object{"id": newID("rs_"), "type": "reasoning", "summary": []object{part}, "encrypted_content": newID("enc")}
	steps := partSteps("reasoning_summary_part", "reasoning_summary_text", part, object{"summary_index": 0}, text)
	return item{whole, whole.with(object{"summary": []object{}}), steps}
}

func messageItem(text string) item {
	part := object{"type": "output_text", "text": text, "annotations": []object{}}
	whole := object{"id": newID("msg_"), "type": "message", "role": "assistant", "status": "completed", "content": []object{part}}
	steps := partSteps("content_part", "output_text", part, object{"content_index": 0, "logprobs": []object{}}, text)
	return item{whole, whole.with(object{"status": "in_progress", "content": []object{}}), steps}
}

func callItem(call Call, declared tool) item {
	prefix, kind, field := "fc_", "function_call", "arguments"
	if declared.custom {
		prefix, kind, field = "ctc_", "custom_tool_call", "input"
	}
	whole := object{"id": newID(prefix), "type": kind, "status": "completed", "call_id": call.ID, "name": call.Name, field: call.Arguments}
	if declared.namespace != "" {
		whole["namespace"] = declared.namespace
	}
	steps := textSteps(kind+"_"+field, field, call.Arguments, object{})
	return item{whole, whole.with(object{"status": "in_progress", field: ""}), steps}
}

func (a answer) items(tools []tool) []item {
	var items []item
	if a.Thinking != "" {
		items = append(items, reasoningItem(a.Thinking))
	}
	if a.Text != "" {
		items = append(items, messageItem(a.Text))
	}
	for _, call := range a.Calls {
		var declared tool
		if i := slices.IndexFunc(tools, func(t tool) bool { return t.name == call.Name }); i >= 0 {
			declared = tools[i]
		}
		items = append(items, callItem(call, declared))
	}
	return items
}

func (a answer) writeResponse(w http.ResponseWriter, id, previous string, tools []tool) {
	items := a.items(tools)
	output := []object{}
	for _, it := range items {
		output = append(output, it.whole)
	}
	begun := object{
		"id": id, "object": "response", "created_at": time.Now().Unix(), "model": a.turn.Model,
		"status": "in_progress", "error": nil, "incomplete_details": nil, "output": []object{},
		"parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{},
	}
	if previous != "" {
		begun["previous_response_id"] = previous
	}
	completed := begun.with(object{"status": "completed", "output": output, "usage": object{
		"input_tokens": a.inputTokens(), "input_tokens_details": object{"cached_tokens": 0},
		"output_tokens": a.outputTokens(), "output_tokens_details": object{"reasoning_tokens": 0},
		"total_tokens": a.inputTokens() + a.outputTokens(),
	}})
	if !a.turn.Stream {
		writeJSON(w, http.StatusOK, completed)
		return
	}

	s := newStream(w)
	sequence := 0
	send := func(kind string, fields object) {
		s.event("response."+kind, fields.with(object{"sequence_number": sequence}))
		sequence++
	}
	send("created", object{"response": begun})
	send("in_progress", object{"response": begun})
	for i, it := range items {
		send("output_item.added", object{"output_index": i, "item": it.start})
		for _, st := range it.steps {
			send(st.kind, st.fields.with(object{"output_index": i, "item_id": it.whole["id"]}))
		}
		send("output_item.done", object{"output_index": i, "item": it.whole})
	}
	send("completed", object{"response": completed})
}
