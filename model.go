package retake

import (
	"cmp"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/tape"
)

// chooseModel returns the model for an Agent that names it so, and is given prompt.
// Whatever the settings would decide, a recording decides instead.
func (s scope) chooseModel(set settings.Settings, name, prompt string) (run.Model, error) {
	chosen, err := agent.ChooseModel(set, name)
	if name != "" && err != nil {
		return chosen, err
	}
	var first run.Model
	for _, e := range s.recorded {
		if !e.IsModelCall() || e.Nested {
			continue
		}
		m := run.Model{Format: e.Exchange.Format, Name: e.Exchange.Model}
		if name != "" && (m.Name != chosen.Name || m.Provider() != chosen.Provider()) {
			continue
		}
		if e.Exchange.Prompt == prompt {
			return m, nil
		}
		first = cmp.Or(first, m)
	}
	if first != (run.Model{}) {
		return first, nil
	}
	if s.replay && err != nil { // no call was recorded, and any model will show that
		return run.Model{Format: run.FormatMessages, Name: "none"}, nil
	}
	return chosen, err
}

// branch returns the script of a fork, and notes in s the model that it goes on with.
func (s *scope) branch(base run.Metadata, at int, edit run.Edit) (tape.Script, error) {
	script, err := session.Branch(base, s.recorded, at, edit)
	model, unknown := agent.ChooseModel(loadSettings(), edit.Model)
	known := edit.Model != "" && unknown == nil
	if err != nil && known { // if the edit fits, its model is another provider's
		s.agentOnly, edit.Model = true, model.Name
		script, err = tape.Branch(tape.Script{Events: s.recorded, Edits: base.Edits}, at, edit)
	}
	if err != nil {
		return script, err
	}
	if own := &script.Edits[len(script.Edits)-1]; known && own.Model == model.Name {
		own.Format = model.Format
	}
	for _, e := range script.Edits {
		if e.Format != "" {
			s.edited = run.Model{Format: e.Format, Name: e.Model}
		}
	}
	return script, nil
}
