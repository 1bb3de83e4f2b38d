package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/runjson"
)

func (a *app) demo() *cobra.Command {
	o := serveOptions{anyPort: true}
	var noServe bool
	c := &cobra.Command{
		Use:   "demo [--no-serve]",
		Short: "Record, replay and fork an investigation, with no key",
		Long: `Record an agent that looks for the pull request behind a regression in a fictional
repository, replay it, change one tool result, and compare what follows. Ask a
question in a fictional client's workspace too. Then show the comparison in the
browser, as retake serve does, until Ctrl-C. The model is scripted, so this needs
no key and no network. Running it again is harmless.`,
		Example: `  retake demo
  retake demo --no-serve`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
			d, err := e.Demo(ctx)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]any{
					"run": runjson.Metadata(d.Run.Metadata), "replay": d.Replay, "fork": runjson.Metadata(d.Fork.Metadata), "diff": d.Comparison,
					"workspace_run": runjson.Metadata(d.Work.Metadata),
				})
			}
			if a.printDemo(d); noServe {
				a.out.Line(render.Plain, "\nTo see the comparison in the browser: retake serve")
				return nil
			}
			server, err := a.listen(e, o)
			if err != nil {
				return err
			}
			defer server.Close()
			a.out.Line(render.Plain, "")
			return a.serveUntilStopped(ctx, e, server, o, "/runs/"+engine.DemoFork)
		}),
	}
	c.Flags().BoolVar(&noServe, "no-serve", false, "end after printing the comparison, and start no server; --json does so too")
	serveFlags(c, &o)
	return c
}

func (a *app) printDemo(d engine.Demo) {
	line := a.out.Line
	made := "Recorded"
	if !d.Recorded {
		made = "Kept from an earlier demo:"
	}
	at := strconv.Itoa(d.Fork.Metadata.ForkPoint.Number)
	line(render.Plain, "An agent investigates a fictional service: %s", d.Run.Metadata.Goal)
	line(render.Faint, "Its model is scripted: a small program that reads the tool results, and no language model.\n")
	line(render.Good, "1. %s %s\n", made, engine.DemoRun)
	for _, e := range d.Run.Events {
		a.out.Step(e)
	}
	line(render.Good, "\n2. Replayed it: %s, %d of %d events, with no model call and no tool run\n", string(d.Replay.Verdict), d.Replay.Matched, d.Replay.Total)
	line(render.Good, "3. Forked it at event %s as %s: what if #142 had kept its prepared statement?\n", at, engine.DemoFork)
	a.out.Comparison(d.Comparison)
	line(render.Plain, "")
	decided := 0
	for _, r := range []engine.Run{d.Run, d.Fork} {
		for _, e := range slices.Backward(r.Events) {
			if e.Decision != nil {
				decided = cmp.Or(decided, e.Number)
				line(render.Good, "%-9s concludes: %s", r.Metadata.ID, e.Decision.Decision)
				break
			}
		}
	}
	work := d.Work.Metadata
	line(render.Good, "\n4. Asked in a fictional client's workspace, as %s: %s\n", work.ID, work.Goal)
	line(render.Plain, "%s\n", work.Answer)
	a.out.Work(work.Workspace)
	line(render.Plain, "\nNext (in a clone, \"go install ./cmd/retake\" gives you the command):")
	line(render.Plain, "  retake show %s %s", engine.DemoRun, at)
	line(render.Plain, "  retake diff %s", engine.DemoFork)
	line(render.Plain, "  retake fork %s --at %s --error 'rate limit exceeded' --model scripted", engine.DemoRun, at)
	line(render.Plain, "  retake fork %s --at %d --decision 'PR #138'    # with a key set, a real model goes on", engine.DemoRun, decided)
	line(render.Plain, "  retake memory ls    # what the workspace's run proposed to remember")
	line(render.Plain, "  retake record --name mine -- python agent.py")
}
