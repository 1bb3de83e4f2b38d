package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/engine"
)

func (a *app) record() *cobra.Command {
	var spec engine.Spec
	c := &cobra.Command{
		Use:   "record [flags] -- CMD…",
		Short: "Run a command and record its model calls, tool calls and files",
		Long: `Run a command, unmodified, with its model calls passing through a loopback proxy.
The calls, the tool calls in them, the command's input and the folder's files
become a run. The exit status is the command's.

Retake points the command at the proxy through ANTHROPIC_BASE_URL and
OPENAI_BASE_URL, and knows how to point Claude Code and Codex. Give any other
agent $RETAKE_URL as its base URL, or http://127.0.0.1:PORT with --port.

Snapshots leave out .git, .env* and what .gitignore or .retakeignore excludes.`,
		Example: `  retake record --name bug -- python agent.py
  retake record -- claude -p "fix the failing test"
  OPENAI_BASE_URL=http://localhost:11434/v1 retake record -- node agent.js
  retake record -- sh -c 'my-agent --base-url "$RETAKE_URL"'`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(c, errors.New("no command to record"))
			}
			return nil
		},
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			p, err := e.Record(ctx, a.attach(spec, args))
			if p.Run.ID != "" {
				err = errors.Join(err, a.reportNew("Recorded", p.Run, "show"))
			}
			if err != nil {
				return err
			}
			return exitStatus(p.ExitCode)
		}),
	}
	c.Flags().SetInterspersed(false)
	newRunFlags(c, &spec)
	wrapFlags(c, &spec)
	return c
}
