package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
)

const inOrder = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// completeRuns completes a run's id for the first places arguments, or for all if that is -1.
func (a *app) completeRuns(places int) cobra.CompletionFunc {
	return func(c *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if places >= 0 && len(args) >= places {
			return nil, cobra.ShellCompDirectiveDefault
		}
		e, err := engine.Open(c.Context(), a.config)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer e.Close()
		runs, _ := e.List(c.Context(), engine.Filter{}) // a completion has nowhere to report to
		var found []cobra.Completion
		for _, m := range append(runs, run.Metadata{ID: run.Last, Goal: "the newest run"}) {
			if strings.HasPrefix(m.ID, prefix) {
				found = append(found, described(m.ID, m.Goal))
			}
		}
		return found, inOrder
	}
}

// completeEvents completes the number of an event in the run that the first argument names.
func (a *app) completeEvents(c *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, inOrder
	}
	e, err := engine.Open(c.Context(), a.config)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer e.Close()
	r, _ := e.Load(c.Context(), args[0]) // likewise
	var found []cobra.Completion
	for _, event := range r.Events {
		label := string(event.Type)
		if event.Tool != nil {
			label += " " + event.Tool.Name
		}
		if number := strconv.Itoa(event.Number); strings.HasPrefix(number, prefix) {
			found = append(found, described(number, label))
		}
	}
	return found, inOrder
}

// described keeps recorded text to one harmless line of the completion protocol.
func described(choice, text string) cobra.Completion {
	return cobra.CompletionWithDesc(choice, strings.Join(strings.Fields(render.Safe(text)), " "))
}
