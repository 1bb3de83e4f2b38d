package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/engine"
)

func (a *app) diff() *cobra.Command {
	var patch bool
	c := &cobra.Command{
		Use:   "diff RUN [RUN]",
		Short: "Compare a fork with its base, or any two runs",
		Long: `Align two runs step by step, and show where they split, what followed, which files
differ at the end, and their tokens and time. Given one run, compare it with its
base. The exit status is 1 if the runs differ.`,
		Example: `  retake diff what-if
  retake diff monday tuesday
  retake diff what-if --patch | git apply`,
		Args: takes(1, 2), ValidArgsFunction: a.completeRuns(2),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			if slices.Contains(args, "") { // an empty second RUN would pass for none
				return errors.New("a RUN is empty")
			}
			comparison, err := e.Compare(ctx, args[0], append(args, "")[1])
			switch {
			case err != nil:
			case patch:
				err = a.printPatch(ctx, e, comparison)
			case a.json:
				err = a.printJSON(comparison)
			default:
				a.out.Comparison(comparison)
			}
			if err == nil && comparison.Differs() {
				return exitStatus(exitNo)
			}
			return err
		}),
	}
	c.Flags().BoolVar(&patch, "patch", false, "print only the changed files, as a patch for git apply")
	return c
}

func (a *app) printPatch(ctx context.Context, e *engine.Engine, c *diff.Comparison) error {
	if !c.FilesCompared {
		return errors.New("--patch needs two runs that recorded their files")
	}
	if !a.json && !isTerminal(a.Out) {
		return e.Patch(ctx, a.Out, c)
	}
	var text strings.Builder
	if err := e.Patch(ctx, &text, c); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(struct {
			*diff.Comparison
			Patch string `json:"patch"`
		}{c, text.String()})
	}
	_, err := io.WriteString(a.Out, render.Safe(text.String()))
	return err
}
