package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
)

// This file has what record, replay and fork share.

func wrapFlags(c *cobra.Command, spec *engine.Spec) {
	c.Flags().StringArrayVar(&spec.Ignore, "ignore", nil, "overlook a request field (metadata.trace) or text (/req-\\d+/) when matching; the `rule` may be repeated")
	c.Flags().IntVar(&spec.Port, "port", 0, "the proxy's `port`, for an agent whose settings name one")
}

func newRunFlags(c *cobra.Command, spec *engine.Spec) {
	c.Flags().StringVar(&spec.Name, "name", "", "the new run's `id`")
	c.Flags().BoolVar(&spec.NoFiles, "no-files", false, "take no snapshots of the folder")
}

func sandboxFlags(c *cobra.Command, spec *engine.Spec) {
	c.Flags().StringArrayVar(&spec.Allow, "allow", nil, "let the command reach one service, `HOST:PORT`; may be repeated")
	c.Flags().BoolVar(&spec.Network, "network", false, "let the command reach the whole network")
	c.Flags().BoolVar(&spec.NestedSandbox, "nested-sandbox", false, "let the command make sandboxes of its own, with a weaker guard on Unix sockets")
	c.Flags().BoolVar(&spec.NoSandbox, "no-sandbox", false, "run in a scratch copy of the folder, with nothing else confined")
}

// runAndCommand checks arguments of the form RUN [-- CMD…].
func runAndCommand(c *cobra.Command, args []string) error {
	dash := c.ArgsLenAtDash()
	switch {
	case dash < 0 && len(args) > 1:
		return usageError(c, fmt.Errorf("unexpected argument %q; a command goes after --", args[1]))
	case dash < 0:
		return takes(1, 1)(c, args)
	case dash == len(args):
		return usageError(c, errors.New("no command after --"))
	}
	return takes(1, 1)(c, args[:dash])
}

// attach connects a wrapped command to the user.
func (a *app) attach(spec engine.Spec, command []string) engine.Spec {
	spec.Args, spec.Stdin, spec.Stdout, spec.Stderr = command, a.In, a.Out, a.Err
	if a.json {
		spec.Stdout = a.Err
	}
	tell := func(tone render.Tone) func(string) {
		return func(message string) {
			a.say(tone, "retake: %s", message)
			if isTerminal(a.Err) { // the command may have the terminal in raw mode
				fmt.Fprint(a.Err, "\r")
			}
		}
	}
	spec.Note, spec.Warn = tell(render.Faint), tell(render.Warn)
	return spec
}

// reportNew tells of a run that has been stored.
func (a *app) reportNew(verb string, m run.Metadata, next string) error {
	tone, ending := render.Good, ""
	if m.Status != run.StatusOK {
		tone, ending = render.Warn, ", "+string(m.Status)
		if m.Command != nil && m.Command.ExitCode != nil && *m.Command.ExitCode != 0 {
			ending += fmt.Sprintf(" with status %d", *m.Command.ExitCode)
		}
	}
	t := m.Totals
	a.say(tone, "retake: %s %s: %s, %s%s. Next: retake %s %s", verb, m.ID, count(t.ModelCalls, "model call"), count(t.ToolCalls, "tool call"), ending, next, m.ID)
	if a.json {
		return a.printJSON(runjson.Metadata(m))
	}
	return nil
}
