package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/engine"
)

func (a *app) investigate() *cobra.Command {
	var spec engine.Spec
	var i engine.Investigation
	c := &cobra.Command{
		Use:   "investigate [GOAL]",
		Short: "Have the built-in agent find the pull request behind a regression",
		Long: `Run and record an agent that reads a repository's recent pull requests, diffs,
comments and commits, and says which one caused a regression. Without --repo it
reads a frozen, fictional repository, for which GOAL has a default.

The model is claude-sonnet-4-6 with ANTHROPIC_API_KEY, or gpt-5.2 with
OPENAI_API_KEY, unless --model or RETAKE_MODEL names another.`,
		Example: `  retake investigate
  retake investigate --model scripted      # no key: a script stands in for the model
  GITHUB_TOKEN=… retake investigate --repo acme/shop "p99 of /search doubled on Monday"`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
			if i.Goal, err = textValue(strings.Join(args, " ")); err != nil {
				return fmt.Errorf("GOAL: %w", err)
			}
			i.Goal = strings.TrimSpace(i.Goal)
			p, err := e.Investigate(ctx, i, a.attach(spec, nil))
			return a.reportPlayed("Recorded", "show", p, err)
		}),
	}
	c.Flags().StringVar(&i.Repo, "repo", "", "read this GitHub repository, `OWNER/NAME`, with GITHUB_TOKEN")
	c.Flags().StringVar(&i.Model, "model", "", "anthropic/`NAME`, openai/NAME, a well-known name, or scripted")
	nameFlag(c, &spec)
	limitFlags(c, &i.Limits)
	return c
}
