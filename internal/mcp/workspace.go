package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/retake/retake/internal/engine"
)

// AddWorkspace offers a workspace's tools. A tool's failure is a result that the
// client's model can read; a call that could not be recorded is a protocol error.
func (s *Server) AddWorkspace(set *engine.Toolset) {
	call := func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result, err := set.Call(ctx, request.Params.Name, request.Params.Arguments)
		if err != nil {
			return nil, err
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result.Text()}}, IsError: result.Error != ""}, nil
	}
	for _, t := range set.Tools {
		s.sdk.AddTool(&sdk.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, Annotations: hints(t.Name)}, call)
	}
}

// hints tells a client which calls it need not ask its user about.
func hints(tool string) *sdk.ToolAnnotations {
	switch tool {
	case "readFile", "listFiles", "search", "skill":
		return &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	case "writeFile":
		return &sdk.ToolAnnotations{OpenWorldHint: new(false)}
	}
	return nil // The defaults assume the worst, which suits bash, as it may be unconfined.
}
