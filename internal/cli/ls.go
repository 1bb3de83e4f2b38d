package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
)

func (a *app) ls() *cobra.Command {
	var filter engine.Filter
	var since, until string
	c := &cobra.Command{
		Use: "ls", Aliases: []string{"list"},
		Short: "List runs, newest first",
		Example: `  retake ls
  retake ls --search "out of stock" --since 7d
  retake ls --json | jq -r '.[].id'`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) (err error) {
			now := time.Now()
			if err := filter.SetPeriod(since, until, now); err != nil {
				return fmt.Errorf("--%w", err)
			}
			runs, err := e.List(ctx, filter)
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printRuns(runs)
			case len(runs) > 0:
				a.out.Runs(runs, now)
			case filter == engine.Filter{}:
				a.say(render.Plain, "No runs yet. Record one with: retake record -- python agent.py")
			default:
				a.say(render.Plain, "No run matches.")
			}
			return nil
		}),
	}
	c.Flags().StringVar(&filter.Search, "search", "", "only runs that said or did this `TEXT`")
	c.Flags().StringVar(&since, "since", "", "only runs from this `DATE` on: 2026-03-31, or an age such as 7d")
	c.Flags().StringVar(&until, "until", "", "only runs up to and including this `DATE`")
	return c
}

// printRuns prints an array of metadata.
func (a *app) printRuns(runs []run.Metadata) error {
	list := make([]json.RawMessage, len(runs))
	for i, m := range runs {
		list[i] = runjson.Metadata(m)
	}
	return a.printJSON(list)
}
