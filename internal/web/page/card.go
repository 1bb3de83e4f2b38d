package page

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/wire"
)

// A card is an event on one line.
type card struct {
	Address string
	Side    side
	Number  int
	// Kind is model, http, tool, decision or runtime.
	Kind string
	// Prompt is the person's turn that a model call answers.
	Prompt string
	Name   string
	Badges []badge
	// Given is what the event was asked, or a model said; Outcome is what came of it.
	Given, Outcome string
	Failed         bool
	Tokens, Time   string
	// Changes is how it differs from the event beside it, in a comparison.
	Changes []wordChange
}

type badge struct{ Tone, Text, Meaning string }

func (s *scene) card(on side, e run.Event) card {
	m := s.view(on).Metadata
	c := card{Address: s.place.at(on, e).query(), Side: on, Number: e.Number}
	if e.DurationMS > 0 {
		c.Time = units.Duration(e.DurationMS)
	}
	switch {
	case e.Tool != nil:
		c.describeTool(e.Tool)
	case e.Exchange != nil:
		c.describeExchange(e.Exchange, m.Model)
	case e.Decision != nil:
		c.Kind, c.Name, c.Given, c.Outcome = "decision", "decision", gist(e.Decision.Label), gist(e.Decision.Decision)
		c.mark(e.Decision.Original != nil, badge{"amber", "edited", "An edit replaced what the agent decided"})
	case e.Runtime != nil:
		c.Kind, c.Name, c.Outcome = "runtime", gist(e.Runtime.Kind), valueGist(e.Runtime.Value)
	}
	c.mark(driftAt(m, e.Number) != nil, badge{"red", "drift", "The tool ran again and gave another result; the recorded one was used"})
	if n := len(s.forksAt(on, e)); n > 0 {
		c.Badges = append(c.Badges, badge{"plain", units.Count(n, "fork"), "Forks made at this event"})
	}
	return c
}

func (c *card) mark(applies bool, b badge) {
	if applies {
		c.Badges = append(c.Badges, b)
	}
}

func (c *card) describeTool(t *run.ToolCall) {
	c.Kind, c.Name, c.Given = "tool", gist(t.Name), argumentsGist(t.Arguments)
	if c.Failed = t.Result.Error != ""; c.Failed {
		c.Outcome = gist(t.Result.Error)
	} else if !t.Unanswered {
		c.Outcome = cmp.Or(valueGist(t.Result.Output), "(empty)")
	}
	c.mark(t.Edited, badge{"amber", "edited", "An edit put this result here"})
	c.mark(t.Supplied, badge{"amber", "supplied", "A person gave this result"})
	c.mark(t.Lenient, badge{"amber", "lenient", "This result was recorded for other arguments"})
	c.mark(t.Unanswered, badge{"amber", "unanswered", "The agent never sent a result to the model"})
	c.mark(t.Server, badge{"plain", "server", "The provider ran this tool"})
}

func (c *card) describeExchange(x *run.Exchange, usual string) {
	reply := wire.ReadResponse(x)
	c.Kind, c.Name, c.Prompt = "model", "model", gist(x.Prompt)
	if x.Usage != (run.Usage{}) {
		c.Tokens = units.Short(x.Usage.Input()) + " → " + units.Short(x.Usage.OutputTokens)
	}
	if x.Format == run.FormatPlain {
		c.Kind, c.Name, c.Given = "http", "http", gist(x.Method+" "+x.Path)
	} else {
		c.Given, c.Outcome = replyGist(reply)
		if x.Model == run.ScriptedName {
			c.Name = run.ScriptedName
		} else {
			c.mark(x.Model != usual && x.Model != "", badge{"plain", gist(x.Model), "The model that was called"})
		}
	}
	c.mark(reply.StopReason == "max_tokens" || reply.StopReason == "refusal", badge{"amber", reply.StopReason, "Why the reply stopped"})
	if why := failure(x, reply); why != "" {
		c.Failed, c.Outcome = true, gist(why)
	} else if c.Given == "" && c.Outcome == "" {
		c.Given = "(empty reply)"
	}
}

// thinks leads the gist of a reply that has only thinking to show.
const thinks = "thinks: "

// replyGist returns what a reply says, and the tools that it calls.
func replyGist(reply wire.Response) (words, calls string) {
	var thought, names []string
	for _, b := range reply.Content {
		if b.Type == wire.BlockThinking && b.Thinking != "" {
			thought = append(thought, thinks+proseGist(b.Thinking))
		}
	}
	for _, call := range reply.Calls {
		names = append(names, call.Name)
	}
	if calls = strings.Join(slices.Compact(slices.Clone(names)), ", "); len(names) > 1 && calls == names[0] {
		calls += " ×" + strconv.Itoa(len(names))
	}
	return proseGist(cmp.Or(said(reply), strings.Join(thought, " "))), gist(calls)
}

// said returns a reply's text.
func said(reply wire.Response) string {
	var texts []string
	for _, b := range reply.Content {
		if b.Type == wire.BlockText && strings.TrimSpace(b.Text) != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// failure says how an exchange failed, and nothing if it did not.
func failure(x *run.Exchange, reply wire.Response) string {
	switch {
	case x.Fault == run.FaultAbandoned:
		return "abandoned: the run was stopped, or the agent hung up, before the reply was whole"
	case x.Fault != "":
		return strings.TrimSuffix(string(x.Fault)+": "+x.Error, ": ")
	case x.Status >= http.StatusMultipleChoices:
		return strconv.Itoa(x.Status) + " " + cmp.Or(reply.Error, http.StatusText(x.Status))
	}
	return cmp.Or(reply.Error, x.Error)
}

func driftAt(m run.Metadata, number int) *run.Drift {
	if i := slices.IndexFunc(m.Drift, func(d run.Drift) bool { return d.Event == number }); i >= 0 {
		return &m.Drift[i]
	}
	return nil
}
