package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
	"github.com/retake/retake/internal/wire"
)

// readMessageList reads an array of messages, or an object that has one.
func readMessageList(v gjson.Result, ids *namer) (Run, error) {
	f := fieldsOf(v)
	if v.IsArray() {
		f["messages"] = v
	}
	list, err := f.need("messages", anArray)
	if err != nil {
		return Run{}, err
	}
	c, err := newConversation(list.Array(), f)
	if err != nil {
		return Run{}, err
	}
	r := c.run(ids.derive(ids.stem, v), f)
	if len(r.Events) == 0 {
		return Run{}, errors.New("no message is the assistant's, so there is no model call to import")
	}
	r.Metadata.Workflow, r.Metadata.Status = "messages", run.StatusOK
	return r, nil
}

// readTrajectory reads one trial of a tau-bench task.
func readTrajectory(v gjson.Result, ids *namer) (Run, error) {
	const fullReward = 1 - 1e-6 // tau-bench's own test of success
	f := fieldsOf(v)
	list, err := f.need("traj", anArray)
	if err != nil {
		return Run{}, err
	}
	reward := f["reward"]
	if reward.Type != gjson.Number {
		return Run{}, fmt.Errorf(`"reward" is %s; it must be a number`, kindOf(reward))
	}
	c, err := newConversation(list.Array(), f)
	if err != nil {
		return Run{}, err
	}
	label := fmt.Sprintf("%.40s", ids.stem)
	for _, name := range []string{"task_id", "trial"} {
		if value := f[name].String(); value != "" {
			label += "-" + strings.TrimSuffix(name, "_id") + value
		}
	}
	r := c.run(ids.derive(label, v), f)
	r.Metadata.Workflow, r.Metadata.Status = "tau-bench", run.StatusFailed
	if reward.Num >= fullReward {
		r.Metadata.Status = run.StatusOK
	}
	return r, nil
}

// newConversation checks messages, and takes from f the rest of their request.
func newConversation(messages []gjson.Result, f fields) (*conversation, error) {
	if len(messages) > MaxMessages {
		return nil, fmt.Errorf("%d messages are more than the %d that one run may have", len(messages), MaxMessages)
	}
	size := 0
	for i, m := range messages {
		if err := checkMessage(m); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		size += len(m.Raw) + len(",")
	}
	format, err := formatOf(messages, f)
	if err != nil {
		return nil, err
	}
	request := fields{}
	for _, name := range []string{
		"model", "system", "tools", "functions", "tool_choice", "parallel_tool_calls", "response_format",
		"temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens", "stop", "stop_sequences",
		"thinking", "reasoning_effort", "frequency_penalty", "presence_penalty",
	} {
		if f[name].Type != gjson.Null {
			request[name] = f.take(name)
		}
	}
	if system := request["system"]; format == run.FormatChat && system.Exists() {
		messages = slices.Insert(messages, 0, gjson.Parse(`{"role":"system","content":`+request.take("system").Raw+"}"))
		size += len(messages[0].Raw)
	}
	head := request.open()
	if len(request) > 0 {
		head = append(head, ',')
	}
	head = append(head, `"messages":`...)
	if len(head)+size+len("[]}") > run.MaxBlob {
		return nil, errRequestTooLarge
	}
	f.vacate(runjson.FileFields)
	return &conversation{format: format, model: request["model"].Str, head: head, messages: messages}, nil
}

var errRequestTooLarge = fmt.Errorf("a request would be larger than %d MiB", run.MaxBlob>>20)

func checkMessage(m gjson.Result) error {
	if !m.IsObject() {
		return fmt.Errorf("it is %s; it must be an object with a role and content", kindOf(m))
	}
	f := fieldsOf(m)
	role, err := f.need("role", aString)
	if err != nil {
		return err
	}
	switch role.Str {
	case wire.RoleSystem, wire.RoleUser, "developer":
		if !f["content"].Exists() {
			return errors.New(`"content" is missing`)
		}
	case wire.RoleAssistant:
	case "tool", "function":
		return nil // a result may be any value
	default:
		return fmt.Errorf("the role %.40q is not system, developer, user, assistant, tool or function", role.Str)
	}
	content, calls := f["content"], f["tool_calls"]
	if content.Type != gjson.Null && content.Type != gjson.String && !content.IsArray() {
		return fmt.Errorf(`"content" is %s; it must be a string or an array`, kindOf(content))
	}
	if calls.Type != gjson.Null && !calls.IsArray() {
		return fmt.Errorf(`"tool_calls" is %s; it must be an array`, kindOf(calls))
	}
	for i, call := range calls.Array() {
		if call.Get("function.name").Str == "" && call.Get("custom.name").Str == "" {
			return fmt.Errorf(`tool call %d has no "function" with a "name"`, i+1)
		}
	}
	for i, block := range content.Array() {
		if content.IsArray() && block.Get("type").Str == wire.BlockToolUse && block.Get("name").Str == "" {
			return fmt.Errorf(`block %d is a tool_use without a "name"`, i+1)
		}
	}
	return nil
}

// formatOf tells whose messages these are. Text alone is valid in both formats.
func formatOf(messages []gjson.Result, f fields) (run.Format, error) {
	openAI := slices.IndexFunc(messages, func(m gjson.Result) bool {
		role := m.Get("role").Str
		return role == "tool" || role == "function" || m.Get("tool_calls.0").Exists() || m.Get("function_call").IsObject()
	})
	anthropic := slices.IndexFunc(messages, func(m gjson.Result) bool {
		return hasBlock(m, wire.BlockToolUse, wire.BlockToolResult)
	})
	switch {
	case openAI >= 0 && anthropic >= 0:
		return "", fmt.Errorf("message %d uses tools as OpenAI does and message %d as Anthropic does; a list must keep to one format",
			openAI+1, anthropic+1)
	case openAI >= 0:
		return run.FormatChat, nil
	case anthropic >= 0, f["system"].Type != gjson.Null, f["tools"].Get("0.input_schema").Exists():
		return run.FormatMessages, nil
	case f["tools"].Get("0.function").Exists():
		return run.FormatChat, nil
	case slices.ContainsFunc(messages, func(m gjson.Result) bool {
		return hasBlock(m, wire.BlockThinking, "redacted_thinking", wire.BlockImage, "document", "server_tool_use", "mcp_tool_use")
	}):
		return run.FormatMessages, nil
	case strings.HasPrefix(f["model"].Str, "claude") && len(messages) > 0 && messages[0].Get("role").Str == wire.RoleUser:
		return run.FormatMessages, nil
	}
	return run.FormatChat, nil
}

func hasBlock(m gjson.Result, types ...string) bool {
	content := m.Get("content")
	return content.IsArray() && slices.ContainsFunc(content.Array(), func(block gjson.Result) bool {
		return slices.Contains(types, block.Get("type").Str)
	})
}
