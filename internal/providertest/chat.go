package providertest

import (
	"net/http"
	"time"
)

// writeCompletion answers Chat Completions. Thinking goes in reasoning_content,
// as llama.cpp and other compatible servers send it.
func (a answer) writeCompletion(w http.ResponseWriter, streamUsage bool) {
	finish := "stop"
	if len(a.Calls) > 0 {
		finish = "tool_calls"
	}
	head := object{"id": newID("chatcmpl-"), "created": time.Now().Unix(), "model": a.turn.Model}
	usage := object{
		"prompt_tokens": a.inputTokens(), "completion_tokens": a.outputTokens(),
		"total_tokens": a.inputTokens() + a.outputTokens(),
	}
	if !a.turn.Stream {
		choice := object{"index": 0, "message": a.chatMessage(), "finish_reason": finish, "logprobs": nil}
		writeJSON(w, http.StatusOK, head.with(object{"object": "chat.completion", "choices": []object{choice}, "usage": usage}))
		return
	}

	s := newStream(w)
	head["object"] = "chat.completion.chunk"
	send := func(delta object, finish any) {
		s.data(encode(head.with(object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})))
	}
	send(object{"role": "assistant", "content": nil}, nil)
	for _, piece := range deltas(a.Thinking) {
		send(object{"reasoning_content": piece}, nil)
	}
	for _, piece := range deltas(a.Text) {
		send(object{"content": piece}, nil)
	}
	for i, call := range a.Calls {
		send(object{"tool_calls": []object{chatCall(call, "").with(object{"index": i})}}, nil)
		for _, piece := range deltas(call.Arguments) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, finish)
	if streamUsage {
		s.data(encode(head.with(object{"choices": []object{}, "usage": usage})))
	}
	s.data([]byte("[DONE]"))
}

func (a answer) chatMessage() object {
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	if a.Text != "" {
		message["content"] = a.Text
	}
	if a.Thinking != "" {
		message["reasoning_content"] = a.Thinking
	}
	var calls []object
	for _, call := range a.Calls {
		calls = append(calls, chatCall(call, call.Arguments))
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

func chatCall(call Call, arguments string) object {
	return object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": arguments}}
}
