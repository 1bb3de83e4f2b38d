package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/console"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/tape"
)

// Fork runs a command against a recorded run up to the event numbered at,
// makes the edit, and records what follows as a new run. If the command never
// comes to the edit, the Outcome has a Divergence and nothing is stored.
func (h Host) Fork(ctx context.Context, base run.Metadata, events []run.Event, at int, edit run.Edit, spec Spec) (Outcome, error) {
	var err error
	if edit.Model, err = modelOnWire(edit.Model, events, at); err != nil {
		return Outcome{}, err
	}
	script, err := tape.Branch(tape.Script{Events: events, Edits: base.Edits}, at, edit)
	if err != nil {
		return Outcome{}, err
	}
	s, err := h.setStage(ctx, base, events, spec, true)
	if err != nil {
		return Outcome{}, err
	}
	defer s.close()
	script = s.script(script)
	used := providersOf(events)
	to, err := s.upstreams(used)
	if err != nil {
		return Outcome{}, err
	}
	m, err := newRun(s.spec, s.describe(to))
	if err != nil {
		return Outcome{}, err
	}
	m.BaseRunID, m.ForkPoint = base.ID, &run.ForkPoint{EventID: events[at-1].ID, Number: at}
	m.Edit, m.Edits = &edit, script.Edits

	k := &keeper{warn: spec.Warn}
	if !spec.NoFiles && (base.Command == nil || !base.StartSnapshot.IsZero()) {
		k.folder = s.folder
	}
	if k.writer, err = h.create(ctx, m); err != nil {
		return Outcome{}, err
	}
	discard := func(err error) (Outcome, error) { return Outcome{}, errors.Join(err, k.writer.Discard(ctx)) }
	if err := k.begin(ctx); err != nil {
		return discard(err)
	}
	opts := s.options()
	opts.Snapshot = k.checkpoint
	t, err := tape.Fork(ctx, script, s.source, k.writer, opts)
	if err != nil {
		return discard(err)
	}
	spec.Note(fmt.Sprintf("Forking %s at event %d as %s. After the edit, %s", base.ID, at, m.ID, to.describe(used)))
	s.announce(script.Events)
	exit, err := s.play(ctx, t, to, s.command.liveKeys(), console.Command{Input: &k.input, Continue: true})
	if err != nil {
		return discard(err)
	}
	return k.end(ctx, t, exit)
}

// upstreams returns where a fork's live calls go, having checked that they can
// be made and that they go where the user expects.
func (s *stage) upstreams(used []run.Provider) (upstreams, error) {
	own := 0
	if s.fixedPort() {
		own = port(s.box.Listener())
	}
	to, err := s.command.upstreams(own)
	if err != nil {
		return nil, err
	}
	for _, p := range settings.Providers() {
		if !slices.Contains(used, p.ID) {
			continue
		}
		// A conversation held with a private server must not go to a hosted one for want of a variable.
		if then, now := s.recorded.Upstreams[p.ID], to[p.ID]; then != "" && then != now.Origin() && now.From.Text == "" {
			return nil, fmt.Errorf("run %q was recorded against %s, but %s is not set now, so the fork would call %s: set %[3]s to the one you want",
				s.base.ID, then, p.URLVars[0], now)
		}
		if slices.Contains(s.recorded.Keys, p.KeyVar) && s.command.agent.Name == "" && s.command.settings.Get(p.KeyVar) == "" {
			return nil, fmt.Errorf("a fork calls the model after its edit: set %s, as it was when run %q was recorded", p.KeyVar, s.base.ID)
		}
	}
	return to, nil
}

func (s *stage) fixedPort() bool { return s.spec.Port != 0 || s.recorded.FixedPort }

// describe returns what a fork keeps of its command.
func (s *stage) describe(to upstreams) *run.Command {
	c := s.command.describe(to, port(s.box.Listener()), s.fixedPort())
	if dir, home := s.wirePaths(); dir != c.Dir || home != c.Home {
		c.WireDir, c.WireHome = dir, home
	}
	return c
}

// modelOnWire returns a --model value as the run's requests must spell it.
func modelOnWire(model string, events []run.Event, at int) (string, error) {
	provider, name, _ := strings.Cut(model, "/")
	if p := run.Provider(provider); name == "" || p != run.Anthropic && p != run.OpenAI {
		return model, nil
	}
	var x *run.Exchange // the first model call from the edit on, or else the last before it
	for _, e := range events {
		if e.Exchange != nil && e.Exchange.Format != run.FormatPlain {
			if x = e.Exchange; e.Number >= at {
				break
			}
		}
	}
	switch {
	case x == nil || strings.Contains(x.Model, "/") && x.Provider != run.Provider(provider):
		return model, nil // a router's own name for the model
	case strings.HasPrefix(x.Model, "anthropic/") || strings.HasPrefix(x.Model, "openai/"):
		return model, nil
	case x.Provider != run.Provider(provider):
		return "", fmt.Errorf("the command speaks to %s, and cannot be made to use %s: choose one of that provider's models", x.Provider, model)
	}
	return name, nil
}
