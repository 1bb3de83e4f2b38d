package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/mcp"
)

func (a *app) mcp() *cobra.Command {
	var spec engine.Spec
	var options engine.WorkspaceOptions
	c := &cobra.Command{
		Use:   "mcp [--workspace DIR]",
		Short: "Serve a workspace's tools to an MCP client, and record its calls",
		Long: `Serve the tools of Retake's own agent, confined in the same way, over stdin and
stdout. An MCP client starts this command. Its calls are recorded as one run, which
ends when the client closes stdin or stops the command. Messages go to stderr.`,
		Example: `  retake mcp --workspace ~/clients/carter
  retake mcp --workspace ~/clients/carter --max-sensitivity internal`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
			if a.json {
				return errors.New("mcp takes no --json: its stdout is for the protocol")
			}
			// A signal is one of the ways in which a client says that it is done.
			stopped, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer release()
			spec := a.attach(spec, nil)
			spec.Stdin, spec.Stdout, spec.CatchInterrupt, spec.Working = nil, a.Err, false, nil
			p, err := e.OfferTools(ctx, options, spec, func(ctx context.Context, set *engine.Toolset) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				defer context.AfterFunc(stopped, cancel)()
				server := mcp.NewServer(version(), set.Instructions)
				server.AddWorkspace(set)
				if err := server.Serve(ctx, a.In, a.Out); !errors.Is(err, syscall.EPIPE) {
					return err
				}
				return nil
			})
			return a.reportPlayed("Recorded", "show", p, err)
		}),
	}
	toolFlags(c, &options)
	nameFlag(c, &spec)
	return c
}
