// Package difftest scripts fictional runs, in the Anthropic Messages format, for
// tests that compare or show them.
package difftest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// Blobs is a store in memory that counts its reads. The zero value is empty.
type Blobs struct {
	mu    sync.Mutex
	data  map[run.Hash][]byte
	reads map[run.Hash]int
}

// Add stores one blob.
func (b *Blobs) Add(data []byte) run.Hash {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data == nil {
		b.data, b.reads = map[run.Hash][]byte{}, map[run.Hash]int{}
	}
	h := run.Sum(data)
	b.data[h] = slices.Clone(data)
	return h
}

// Put makes Blobs a snapshot.Sink.
func (b *Blobs) Put(_ context.Context, blobs []run.Blob) error {
	for _, blob := range blobs {
		b.Add(blob.Data)
	}
	return nil
}

// Blob makes Blobs a snapshot.Source.
func (b *Blobs) Blob(_ context.Context, h run.Hash) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	data, ok := b.data[h]
	if !ok {
		return nil, fmt.Errorf("no blob %s", h)
	}
	b.reads[h]++
	return data, nil
}

// Reads returns how often a blob was read.
func (b *Blobs) Reads(h run.Hash) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reads[h]
}

// Tree stores a flat folder, given as names and contents in turn, sorted by name.
func (b *Blobs) Tree(files ...string) run.Hash {
	var tree run.Tree
	for f := range slices.Chunk(files, 2) {
		parts := []run.Hash{b.Add([]byte(f[1]))}
		tree = append(tree, run.Entry{Name: f[0], Kind: run.KindFile, Mode: 0o644, Size: int64(len(f[1])), Parts: parts})
	}
	return b.Add(tree.Encode())
}

// A Script is a run being written. Each method appends to it and returns it.
type Script struct {
	diff.Side
	// Model, System and Tools go into the requests that follow.
	Model, System string
	Tools         []wire.Tool
	// IDPrefix starts the id of each event that follows; its number ends it.
	IDPrefix string

	blobs    *Blobs
	messages []wire.Message
}

// New starts a run.
func New(blobs *Blobs, id string) *Script {
	s := &Script{Model: "scripted-1", System: "You run a fictional shop.", IDPrefix: id + "-", blobs: blobs}
	s.Metadata = run.Metadata{ID: id, Status: run.StatusOK, Workflow: run.WorkflowCommand}
	return s
}

// Fork starts a run that shares all of s so far, and has an edit at the given event.
func (s *Script) Fork(id string, at int, edit run.Edit) *Script {
	f := *s
	f.Events, f.messages, f.IDPrefix = slices.Clone(s.Events), slices.Clone(s.messages), id+"-"
	f.Metadata.ID, f.Metadata.BaseRunID, f.Metadata.Edit = id, s.Metadata.ID, &edit
	f.Metadata.ForkPoint = &run.ForkPoint{EventID: fmt.Sprint(s.IDPrefix, at), Number: at}
	f.Metadata.Edits = []run.AppliedEdit{{Edit: edit, At: at, Shared: len(s.Events)}}
	if edit.Model != "" {
		f.Model = edit.Model
	}
	if edit.System != nil {
		f.System = *edit.System
	}
	if edit.Output != nil { // of the last event, a tool call
		tool := *f.Last().Tool
		tool.Result, tool.Edited = run.Result{Output: run.Quote(*edit.Output)}, true
		f.Last().Tool, f.messages = &tool, f.messages[:len(f.messages)-1]
		f.answer(&tool)
	}
	return &f
}

// Last returns the newest event, which may be changed.
func (s *Script) Last() *run.Event { return &s.Events[len(s.Events)-1] }

// Append adds any event, and gives it its number and id.
func (s *Script) Append(e run.Event) *Script {
	e.Number = len(s.Events) + 1
	e.ID, e.Timestamp = fmt.Sprint(s.IDPrefix, e.Number), 1_790_000_000_000+int64(e.Number)*1000
	s.Events = append(s.Events, e)
	s.Metadata.Count(e)
	return s
}

// Forget drops the history, as an agent does that starts a new conversation.
func (s *Script) Forget() *Script {
	s.messages = nil
	return s
}

// User adds a person's turn to the next request.
func (s *Script) User(text string, more ...wire.Block) *Script {
	blocks := append([]wire.Block{{Type: wire.BlockText, Text: text}}, more...)
	s.messages = append(s.messages, wire.Message{Role: wire.RoleUser, Content: blocks})
	return s
}

// Say adds a model call that is answered with text.
func (s *Script) Say(text string) *Script {
	return s.Reply(wire.Block{Type: wire.BlockText, Text: text})
}

// Use adds a model call that asks for a tool, and the tool call.
func (s *Script) Use(name, arguments, result string) *Script {
	tool := &run.ToolCall{Name: name, CallID: fmt.Sprint("call-", s.IDPrefix, len(s.Events)), Arguments: []byte(arguments)}
	s.Reply(wire.Block{Type: wire.BlockToolUse, ID: tool.CallID, Name: name, Input: tool.Arguments})
	tool.Caller, tool.Result.Output = s.Last().ID, run.Quote(result)
	s.answer(tool)
	return s.Append(run.Event{Type: run.TypeToolCall, DurationMS: 40, Tool: tool})
}

func (s *Script) answer(t *run.ToolCall) {
	result := wire.Block{Type: wire.BlockToolResult, ToolUseID: t.CallID, Content: t.Result.Output}
	s.messages = append(s.messages, wire.Message{Role: wire.RoleUser, Content: []wire.Block{result}})
}

// Reply adds a model call that is answered with the blocks.
func (s *Script) Reply(blocks ...wire.Block) *Script {
	stop := "end_turn"
	if slices.ContainsFunc(blocks, func(b wire.Block) bool { return b.Type == wire.BlockToolUse }) {
		stop = "tool_use"
	}
	usage := run.Usage{InputTokens: int64(400 * len(s.messages)), OutputTokens: int64(25 * len(blocks))}
	s.exchange(200, usage, map[string]any{
		"id": fmt.Sprint("msg-", s.IDPrefix, len(s.Events)), "type": "message", "role": wire.RoleAssistant,
		"model": s.Model, "content": blocks, "stop_reason": stop, "usage": usage,
	})
	s.messages = append(s.messages, wire.Message{Role: wire.RoleAssistant, Content: blocks})
	return s
}

// Refuse adds a model call that is answered with an error.
func (s *Script) Refuse(status int, message string) *Script {
	s.exchange(status, run.Usage{}, map[string]any{"type": "error", "error": map[string]string{"message": message}})
	return s
}

func (s *Script) exchange(status int, usage run.Usage, reply any) {
	request := map[string]any{"model": s.Model, "max_tokens": 1024, "system": s.System, "tools": s.Tools, "messages": s.messages}
	s.Append(run.Event{Type: run.TypeLLMCall, DurationMS: 1200, Exchange: &run.Exchange{
		Provider: run.Anthropic, Format: run.FormatMessages, Method: "POST", Path: "/messages",
		Request: s.blobs.Add(marshal(request)), Status: status, Response: marshal(reply),
		Model: s.Model, Prompt: wire.Prompt(s.messages), Usage: usage,
	}})
}

func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // the test gave arguments that are not JSON
	}
	return data
}
