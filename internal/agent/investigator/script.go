package investigator

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// The scripted model reads the diffs of firstLook suspects, and of up to
// widestLook if those show nothing strong.
const (
	firstLook  = 3
	widestLook = 12
)

const (
	labelHypothesis = "hypothesis"
	labelConclusion = "conclusion"
	inconclusive    = "inconclusive"

	disclosure = "I am a scripted model: fixed rules, applied to the tool results."
)

// Script returns the demo's scripted model. It keeps nothing between calls and
// knows no pull request: each reply follows from the results in the request. It
// takes no step more than twice, and so always ends.
func Script() agent.Script {
	return func(r wire.Request) []wire.Block {
		if !slices.ContainsFunc(r.Tools, func(t wire.Tool) bool { return t.Name == toolDiff }) {
			return say(disclosure + "\nI can only investigate pull requests, and this run has no tools for that. Choose a real model with --model.")
		}
		return readCase(r).next()
	}
}

// next returns the first part of the investigation that is not yet done.
func (c *caseFile) next() []wire.Block {
	if calls := c.calls(step{tool: toolPulls}, step{tool: toolCommits}); calls != nil {
		return say("First, what has changed lately.", calls...)
	}

	open, leads := c.where(func(suspect) bool { return true }), c.leads()
	if c.due(step{tool: run.DecisionTool, label: labelHypothesis}) {
		if reply := c.read(toolDiff, "By their descriptions, the likeliest need a look", open[:min(firstLook, len(open))]); reply != nil {
			return reply
		}
	}
	ruling, overruled := c.ruling()
	if !overruled && (len(leads) == 0 || leads[0].sign.strength < strong) {
		if reply := c.read(toolDiff, "Nothing so far explains it well, so I am looking wider", open[:min(widestLook, len(open))]); reply != nil {
			return reply
		}
	}
	if !overruled && len(leads) > 0 && c.due(step{tool: run.DecisionTool, label: labelHypothesis}) {
		return c.declare(labelHypothesis, c.verdict())
	}

	if n := numberIn(pullNumber(), ruling); n > 0 {
		leads = []suspect{c.suspect(n)}
		if reply := c.read(toolDiff, "I was overruled, and follow that lead", leads); reply != nil {
			return reply
		}
	} else if overruled {
		leads = nil
	}
	if reply := c.read(toolComments, "Now, what the reviewers knew", leads[:min(widestLook, len(leads))]); reply != nil {
		return reply
	}

	if c.due(step{tool: run.DecisionTool, label: labelConclusion}) {
		return c.declare(labelConclusion, c.verdict())
	}
	return say(c.answer(c.verdict()))
}

// ruling returns the last decision that a person put in the place of the model's.
func (c *caseFile) ruling() (string, bool) {
	if decision, ok := c.overruled(labelConclusion); ok {
		return decision, true
	}
	if decision, ok := c.overruled(labelHypothesis); ok {
		return decision, true
	}
	return "", false
}

// calls returns a call for each of the steps that is due.
func (c *caseFile) calls(steps ...step) []wire.Block {
	var calls []wire.Block
	for _, s := range steps {
		if !c.due(s) {
			continue
		}
		var in any = pullsArguments{Repo: c.repo}
		if s.pull > 0 {
			in = pullArguments{c.repo, s.pull}
		}
		calls = append(calls, call(s.tool, in))
	}
	return calls
}

// read returns a reply that calls tool for the suspects for which it is due, or nil.
func (c *caseFile) read(tool, why string, suspects []suspect) []wire.Block {
	var calls []wire.Block
	var asked []suspect
	again := true
	for _, s := range suspects {
		if next := (step{tool: tool, pull: s.Number}); c.due(next) {
			calls, asked = append(calls, c.calls(next)...), append(asked, s)
			again = again && c.steps[next] != nil
		}
	}
	if calls == nil {
		return nil
	}
	if again {
		why = "That failed, so I am trying once more"
	}
	return say(why+": "+numbers(asked)+".", calls...)
}

func (c *caseFile) declare(label string, v verdict) []wire.Block {
	in := struct {
		Decision     string   `json:"decision"`
		Label        string   `json:"label"`
		Reasoning    string   `json:"reasoning"`
		Alternatives []string `json:"alternatives,omitempty"`
	}{Decision: v.decision, Label: label, Reasoning: v.evidence}
	for _, s := range v.rivals {
		in.Alternatives = append(in.Alternatives, s.name())
	}
	return []wire.Block{call(run.DecisionTool, in)}
}

func say(text string, calls ...wire.Block) []wire.Block {
	return append([]wire.Block{{Type: wire.BlockText, Text: text}}, calls...)
}

func call(tool string, in any) wire.Block {
	input, _ := json.Marshal(in) // strings and numbers
	return wire.Block{Type: wire.BlockToolUse, Name: tool, Input: input}
}

func (s suspect) name() string { return fmt.Sprintf("PR #%d", s.Number) }

// numbers returns "#1, #2".
func numbers(suspects []suspect) string {
	names := make([]string, len(suspects))
	for i, s := range suspects {
		names[i] = fmt.Sprintf("#%d", s.Number)
	}
	return strings.Join(names, ", ")
}
