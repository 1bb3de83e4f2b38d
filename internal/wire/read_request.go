package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// The roles of a [Message].
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleSystem    = "system"
)

// ReadRequest returns the neutral view of a request's body, or of as much of it
// as can be read. Its slices and maps are never nil. A plain exchange has only
// a model.
func ReadRequest(f run.Format, body []byte) Request {
	r := Request{Messages: []Message{}, Tools: []Tool{}, Params: map[string]json.RawMessage{}}
	var system []Block
	var items gjson.Result
	for name, value := range membersOf(gjson.ParseBytes(body)) {
		switch {
		case name == "model":
			r.Model = strings.Clone(value.Str)
		case f == run.FormatPlain:
		case name == "system", name == "instructions" && f == run.FormatResponses:
			system = append(system, contentBlocks(value)...)
		case name == "messages", name == "input" && f == run.FormatResponses:
			items = value
		case name == "tools", name == "functions" && f == run.FormatChat:
			r.Tools = appendTools(r.Tools, value)
		case name == "params" && f == run.FormatNeutral:
			for name, value := range membersOf(value) {
				r.setParam(name, value)
			}
		default:
			r.setParam(name, value)
		}
	}
	if items.Type == gjson.String {
		r.Messages = append(r.Messages, itemMessage(f, items))
	}
	merges := f == run.FormatChat || f == run.FormatResponses
	for item := range elementsOf(items) {
		if f == run.FormatResponses && item.Get("type").Str == "additional_tools" {
			r.Tools = appendTools(r.Tools, item.Get("tools"))
			continue
		}
		switch m, last := itemMessage(f, item), len(r.Messages)-1; {
		case last < 0 && m.Role == RoleSystem:
			system = append(system, m.Content...)
		case last >= 0 && merges && r.Messages[last].Role == m.Role:
			r.Messages[last].Content = append(r.Messages[last].Content, m.Content...)
		default:
			r.Messages = append(r.Messages, m)
		}
	}
	r.System = joinedText(system, "\n\n")
	r.renameParams()
	return r
}

func (r *Request) setParam(name string, value gjson.Result) {
	if raw := rawValue(value); raw != nil {
		r.Params[name] = raw
	}
}

// renameParams gives OpenAI's parameters their neutral names, where those are free.
func (r *Request) renameParams() {
	for _, p := range []struct{ theirs, ours string }{
		{"max_completion_tokens", "max_tokens"},
		{"max_output_tokens", "max_tokens"},
		{"stop", "stop_sequences"},
		{"reasoning", "thinking"},
		{"reasoning_effort", "thinking"},
	} {
		value := r.Params[p.theirs]
		if value == nil || r.Params[p.ours] != nil {
			continue
		}
		if p.theirs == "stop" && value[0] == '"' {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		delete(r.Params, p.theirs)
		r.Params[p.ours] = value
	}
}

// appendTools adds the tools of a list in any format. A namespace stands for its members.
func appendTools(tools []Tool, list gjson.Result) []Tool {
	for t := range elementsOf(list) {
		if t.Get("type").Str != "namespace" {
			tools = append(tools, offeredTool(t))
			continue
		}
		for member := range elementsOf(t.Get("tools")) {
			tools = append(tools, offeredTool(member))
		}
	}
	return tools
}

func offeredTool(t gjson.Result) Tool {
	kind := t.Get("type").Str
	if inner := firstOf(t, "function", "custom"); inner.IsObject() {
		t = inner
	}
	tool := Tool{
		Name:        t.Get("name").Str,
		Description: t.Get("description").Str,
		InputSchema: rawValue(firstOf(t, "input_schema", "parameters")),
	}
	if kind != "function" && kind != "custom" {
		tool.Type = kind
	}
	if tool.Name == "" {
		tool.Name = kind
	}
	return tool
}

// ReadMessage returns the neutral view of one element of a request's messages or input.
func ReadMessage(f run.Format, item []byte) Message { return itemMessage(f, gjson.ParseBytes(item)) }

func itemMessage(f run.Format, item gjson.Result) Message {
	switch {
	case item.Type == gjson.String:
		return Message{Role: RoleUser, Content: contentBlocks(item)}
	case f == run.FormatChat:
		return chatItemMessage(item)
	case f == run.FormatResponses:
		return responsesItemMessage(item)
	}
	return roleMessage(item)
}

// roleMessage reads an item that is just a role and content.
func roleMessage(item gjson.Result) Message {
	m := Message{Role: RoleUser, Content: contentBlocks(item.Get("content"))}
	switch item.Get("role").Str {
	case RoleAssistant:
		m.Role = RoleAssistant
	case RoleSystem, "developer":
		m.Role = RoleSystem
	}
	return m
}

func chatItemMessage(item gjson.Result) Message {
	switch item.Get("role").Str {
	case RoleAssistant:
		var turn chatTurn
		turn.add(item, false)
		return Message{Role: RoleAssistant, Content: turn.blocks()}
	case "tool", "function":
		return resultMessage(item.Get("tool_call_id").Str, item.Get("content"), false)
	}
	return roleMessage(item)
}

func resultMessage(callID string, content gjson.Result, isError bool) Message {
	return Message{Role: RoleUser, Content: []Block{
		{Type: BlockToolResult, ToolUseID: callID, Content: resultOutput(content), IsError: isError},
	}}
}

func responsesItemMessage(item gjson.Result) Message {
	var b Block
	switch kind := item.Get("type").Str; {
	case kind == "message", kind == "" && item.Get("role").Exists():
		return roleMessage(item)
	case kind == "additional_tools":
		return Message{Role: RoleSystem, Content: []Block{}}
	case strings.HasSuffix(kind, "_output"):
		return resultMessage(firstOf(item, "call_id", "id").Str, firstOf(item, "output", "tools"),
			item.Get("status").Str == "failed")
	case kind == "mcp_approval_response":
		return Message{Role: RoleUser, Content: []Block{anthropicBlock(item)}}
	case kind == "reasoning":
		thoughts := append(contentBlocks(item.Get("summary")), contentBlocks(item.Get("content"))...)
		b = Block{Type: BlockThinking, Thinking: joinedText(thoughts, "\n\n"), Signature: item.Get("encrypted_content").Str}
	case strings.HasSuffix(kind, "_call"):
		b = responsesCallBlock(kind, item)
	default:
		b = anthropicBlock(item)
	}
	return Message{Role: RoleAssistant, Content: []Block{b}}
}

// responsesCallBlock reads a call. One that the agent must answer has a
// call_id and becomes a tool_use; one that the provider ran keeps its type.
func responsesCallBlock(kind string, item gjson.Result) Block {
	b := Block{Type: BlockToolUse, ID: item.Get("call_id").Str, Name: item.Get("name").Str}
	if b.Name == "" {
		b.Name = strings.TrimSuffix(kind, "_call")
	}
	switch input := firstOf(item, "arguments", "action", "operation"); {
	case kind == "custom_tool_call":
		b.Input = run.Quote(item.Get("input").Str)
	case input.Exists():
		b.Input = argumentsOf(input)
	default:
		b.Input = pickedMembers(item, "actions", "queries", "code", "revised_prompt")
	}
	if b.ID == "" {
		b.ID = item.Get("id").Str
		if kind != "function_call" && kind != "custom_tool_call" {
			b.Type, b.Raw = kind, rawValue(item)
		}
	}
	return b
}

// pickedMembers returns an object of those of names that v has.
func pickedMembers(v gjson.Result, names ...string) json.RawMessage {
	var members []string
	for _, name := range names {
		if raw := rawValue(firstOf(v, name)); raw != nil {
			members = append(members, `"`+name+`":`+string(raw))
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
