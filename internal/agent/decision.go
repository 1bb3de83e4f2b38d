package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func decisionTool() wire.Tool {
	return wire.Tool{
		Name: run.DecisionTool,
		Description: "Put a decision on record. Call this whenever you choose between courses or reach a conclusion, " +
			"before you act on it. Its result may tell you that a person has changed the decision.",
		InputSchema: compact([]byte(`{"type": "object", "properties": {
			"decision": {"type": "string", "description": "What you decided."},
			"label": {"type": "string", "description": "A short name for the question, such as root_cause."},
			"reasoning": {"type": "string", "description": "The evidence for the decision."},
			"alternatives": {"type": "array", "items": {"type": "string"}, "description": "What else you weighed."}
		}, "required": ["decision", "label", "reasoning"]}`)),
	}
}

// decide answers a call of run.DecisionTool.
func decide(ctx context.Context, tape Tape, call run.ToolCall) (run.ToolCall, error) {
	d, err := readDecision(call.Arguments)
	if err != nil {
		return tape.Tool(ctx, call, failWith(badArguments(call.Name, err).Error()))
	}
	d.CallID = call.CallID
	if d, err = tape.Decide(ctx, d); err != nil {
		return call, err
	}
	call.Result = run.Result{Output: run.Quote(DecisionResult(d))}
	return call, nil
}

// readDecision takes alternatives of any shape, since a recorded conversation may
// have taught the model another.
func readDecision(arguments json.RawMessage) (run.Decision, error) {
	v := gjson.ParseBytes(arguments)
	for _, name := range []string{"decision", "label", "reasoning"} {
		if v.Get(name).Type != gjson.String {
			return run.Decision{}, fmt.Errorf("%q must be given, as a string in a JSON object", name)
		}
	}
	d := run.Decision{Decision: v.Get("decision").Str, Label: v.Get("label").Str, Reasoning: v.Get("reasoning").Str}
	if blank(d.Decision) {
		return d, errors.New(`"decision" is empty`)
	}
	if alternatives := v.Get("alternatives"); alternatives.Type != gjson.Null {
		d.Alternatives = json.RawMessage(alternatives.Raw)
	}
	return d, nil
}

// DecisionResult returns what the model is told of a decision that it made.
func DecisionResult(d run.Decision) string {
	if d.Original == nil {
		return "Decision recorded: " + d.Decision
	}
	return fmt.Sprintf("A person has overruled your decision %q. The decision is now: %s\n"+
		"Take that as settled, and go on from it.", d.Label, d.Decision)
}
