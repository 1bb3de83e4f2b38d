package providertest

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
)

func readBody(r *http.Request) ([]byte, error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
		return io.ReadAll(r.Body)
	case "gzip":
		z, err := gzip.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(z)
	case "zstd":
		z, err := zstd.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		defer z.Close()
		return io.ReadAll(z)
	default:
		return nil, fmt.Errorf("unknown content encoding %q", encoding)
	}
}

// A request has the fields of all three formats, whose names do not clash.
type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	PreviousResponseID string `json:"previous_response_id"`
	System             nodes  `json:"system"`
	Instructions       nodes  `json:"instructions"`
	Messages           nodes  `json:"messages"`
	Input              nodes  `json:"input"`
	Tools              nodes  `json:"tools"`
}

// A node is a message, an input item, a content block, a tool call or a tool.
type node struct {
	Type       string `json:"type"`
	Role       string `json:"role"`
	ID         string `json:"id"`
	Name       string `json:"name"`
	Text       string `json:"text"`
	CallID     string `json:"call_id"`
	ToolCallID string `json:"tool_call_id"`
	ToolUseID  string `json:"tool_use_id"`
	IsError    bool   `json:"is_error"`
	Function   struct {
		Name string `json:"name"`
	} `json:"function"`
	Content   nodes `json:"content"`
	Output    nodes `json:"output"`
	ToolCalls nodes `json:"tool_calls"`
	Tools     nodes `json:"tools"`
}

// nodes is a list, for which a string stands as one text block.
type nodes []node

func (n *nodes) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*n = nodes{{Type: "text"}}
		return json.Unmarshal(data, &(*n)[0].Text)
	case '{':
		*n = make(nodes, 1)
		return json.Unmarshal(data, &(*n)[0])
	}
	return json.Unmarshal(data, (*[]node)(n))
}

func (n nodes) text() string {
	var parts []string
	for _, block := range n {
		if block.Text != "" {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// A history is what previous_response_id carries over.
type history struct {
	user    []string
	results []Result
	called  map[string]string // tool names by call id
}

// A conversation is what a request says, in any format.
type conversation struct {
	history
	system []string
	tools  []tool
}

type tool struct {
	name, namespace string
	custom          bool
}

func (r request) read(past history) conversation {
	c := conversation{history: past}
	c.system = appendText(appendText(nil, r.System), r.Instructions)
	c.declare(r.Tools, "")
	for _, n := range append(r.Messages, r.Input...) {
		if n.Type == "text" { // the whole input was a string
			c.user = append(c.user, n.Text)
		}
		c.visit(n)
	}
	return c
}

func (c *conversation) visit(n node) {
	switch n.Role {
	case "system", "developer":
		c.system = appendText(c.system, n.Content)
	case "user":
		c.user = appendText(c.user, n.Content)
	case "tool":
		c.result(n.ToolCallID, n.Content, false)
	}
	switch n.Type {
	case "tool_use":
		c.called[n.ID] = n.Name
	case "function_call", "custom_tool_call":
		c.called[n.CallID] = n.Name
	case "tool_result":
		c.result(n.ToolUseID, n.Content, n.IsError)
	case "function_call_output", "custom_tool_call_output":
		c.result(n.CallID, n.Output, false)
	}
	for _, call := range n.ToolCalls {
		c.called[call.ID] = call.Function.Name
	}
	c.declare(n.Tools, "") // Codex declares its tools in an input item
	for _, block := range n.Content {
		c.visit(block)
	}
}

func (c *conversation) result(id string, content nodes, isError bool) {
	c.results = append(c.results, Result{CallID: id, Name: c.called[id], Text: content.text(), IsError: isError})
}

func (c *conversation) declare(tools nodes, namespace string) {
	for _, t := range tools {
		if t.Type == "namespace" {
			c.declare(t.Tools, t.Name)
			continue
		}
		c.tools = append(c.tools, tool{cmp.Or(t.Name, t.Function.Name, t.Type), namespace, t.Type == "custom"})
	}
}

func (c *conversation) toolNames() []string {
	var names []string
	for _, t := range c.tools {
		names = append(names, t.name)
	}
	return names
}

func appendText(list []string, content nodes) []string {
	if text := content.text(); text != "" {
		return append(list, text)
	}
	return list
}
