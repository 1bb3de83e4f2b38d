// Package mcp is the front end for clients of the Model Context Protocol.
package mcp

import (
	"context"
	"fmt"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Server offers tools to one client.
type Server struct {
	sdk *sdk.Server
}

// NewServer returns a Server with no tools yet. The instructions are for the client's model.
func NewServer(version, instructions string) *Server {
	return &Server{sdk.NewServer(
		&sdk.Implementation{Name: "retake", Title: "Retake", Version: version},
		&sdk.ServerOptions{Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}},
	)}
}

// Serve speaks the protocol's stdio transport until in or ctx ends, neither of
// which is an error. Calls that are under way are then cancelled, and awaited.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	s.sdk.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(call context.Context, method string, request sdk.Request) (sdk.Result, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return next(call, method, request)
		}
	})
	err := s.sdk.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("talk to the MCP client: %w", err)
	}
	return nil
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
