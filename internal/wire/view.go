// Package wire reads and rewrites the three formats in which agents talk to
// models: Anthropic Messages, OpenAI Chat Completions and OpenAI Responses,
// whole or streamed.
//
// The bytes on the wire stay the truth. [ReadRequest] and [ReadResponse] give
// one neutral view of them, for display and comparison. A [Scanner] finds what
// the tape needs without decoding a whole request, and its edits leave every
// other byte in place.
package wire

import (
	"encoding/json"

	"github.com/retake/retake/internal/run"
)

// A Request is the neutral view of a model call's request.
type Request struct {
	Model string `json:"model"`
	// System is the system prompt's text: the system or instructions field, and
	// the system and developer messages that open the conversation.
	System   string    `json:"system"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools"`
	// Params holds every other top-level field, under the names temperature,
	// max_tokens, seed, stop_sequences and thinking where it is one of those.
	Params map[string]json.RawMessage `json:"params"`
}

// A Message is one turn. Role is "user", "assistant" or "system"; tool results
// are blocks of a user's turn.
type Message struct {
	Role    string  `json:"role"`
	Content []Block `json:"content"`
}

// A Tool is one that the request offers.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
	// Type is set for a tool that the provider defines, such as web search.
	Type string `json:"type,omitempty"`
}

// The types of block that Retake understands. Others keep the provider's name.
const (
	BlockText       = "text"
	BlockThinking   = "thinking"
	BlockImage      = "image"
	BlockToolUse    = "tool_use"
	BlockToolResult = "tool_result"
)

// A Block is a part of a message, shaped as in Anthropic's Messages API.
type Block struct {
	Type string `json:"type"`

	Text string `json:"text,omitempty"`

	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`

	Source json.RawMessage `json:"source,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`

	// Raw, if set, is the block's whole JSON, with the fields that Block lacks.
	Raw json.RawMessage `json:"-"`
}

// A Response is the neutral view of a reply, or of as much of it as came.
type Response struct {
	Content []Block `json:"content"`
	// StopReason uses Anthropic's words: end_turn, tool_use, max_tokens, refusal.
	StopReason  string    `json:"stop_reason"`
	ModelServed string    `json:"model_served"`
	RequestID   string    `json:"request_id"`
	Usage       run.Usage `json:"usage"`
	// Error is the provider's message, from an error reply or from within a stream.
	Error string `json:"error,omitempty"`

	// ID is the reply's own id, which previous_response_id refers to.
	ID string `json:"-"`
	// Calls lists the reply's tool calls in order. Those with Server set have
	// their result; Caller is left empty.
	Calls []run.ToolCall `json:"-"`
}
