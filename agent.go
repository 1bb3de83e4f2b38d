package retake

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/wire"
)

// An Agent is a model in a loop with tools. It takes keys and base URLs from the
// variables that the providers' SDKs read, which may stand in .env or .env.local.
type Agent struct {
	// Model is "anthropic/NAME", "openai/NAME" (for any compatible server too) or a
	// well-known name. If it is empty, [Replay] and [Fork] use the recorded model;
	// otherwise RETAKE_MODEL names it, or the key that is set chooses a default.
	Model string
	// System is the system prompt.
	System string
	Tools  []Tool
	// MaxSteps bounds the model calls of one Run; zero means 50.
	MaxSteps int
	// MaxTokens ends a Run, before its next model call, once it has used this many
	// tokens in all; zero means no limit.
	MaxTokens int64
}

// Run gives the model a goal, runs the tools that it calls, and returns its last
// words. A tool's error, and arguments that do not fit, go back to the model.
// Within [Replay] it needs no key.
func (a Agent) Run(ctx context.Context, goal string) (string, error) {
	messages := []wire.Message{{Role: wire.RoleUser, Content: []wire.Block{{Type: wire.BlockText, Text: goal}}}}
	loop, err := a.loop(scopeOf(ctx), wire.Prompt(messages))
	if err != nil {
		return "", prefixed(err)
	}
	answer, err := loop.Run(ctx, messages)
	return answer, prefixed(err)
}

func (a Agent) loop(s scope, prompt string) (*agent.Loop, error) {
	loop := &agent.Loop{System: a.System, MaxSteps: a.MaxSteps, MaxTokens: a.MaxTokens}
	for i, t := range a.Tools {
		if t == nil {
			return nil, fmt.Errorf("the agent's Tools[%d] is nil", i)
		}
		tool, err := t.declare()
		if err != nil {
			return nil, err
		}
		loop.Tools = append(loop.Tools, tool)
	}
	set := loadSettings()
	var err error
	if loop.Model, err = s.chooseModel(set, a.Model, prompt); err != nil {
		return nil, err
	}
	live, connection := cmp.Or(s.edited, loop.Model), agent.Offline()
	if !s.replay {
		if connection, err = agent.Connect(set, live); err != nil {
			return nil, err
		}
	}
	loop.Tape = s.tape
	loop.Connect = func(m run.Model) agent.Connection {
		if m.Provider() != live.Provider() {
			return agent.Offline() // the tape answers for the model that a fork leaves
		}
		return connection
	}
	return loop, nil
}

func loadSettings() settings.Settings { return settings.Load(".", os.Environ()) }
