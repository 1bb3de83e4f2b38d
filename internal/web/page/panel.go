package page

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/web/markup"
)

// A panel builds the inspector's content for one event.
type panel struct {
	*scene
	view  *engine.View
	event run.Event
	at    place
	// room is how many more bytes of text the panel shows at length.
	room int
	// linesOf reads a cited file, for an offline file.
	linesOf func(path string) []string
}

func (s *scene) panel(ctx context.Context, on side, e run.Event) *panel {
	p := &panel{scene: s, view: s.view(on), event: e, at: s.place.at(on, e), room: 2 * markup.Limit}
	p.linesOf = func(path string) []string { return p.citableLines(ctx, path) }
	return p
}

func (p *panel) api() string { return eventAddress(p.view.Metadata.ID, p.event.Number) }

// A fact is a labelled value. One with no Value, Links or Part is left out.
type fact struct {
	Label, Value string
	// Code marks a value to copy.
	Code  bool
	Links []link
	// Part gives a value that takes long to work out.
	Part string
}

// A section is a part of a tab that can be folded. The script keeps it as the
// reader left it, by Key, from one event to the next.
type section struct {
	Key, Title, Note string
	Closed           bool
	Tone             string
	// Source is the address of its exact text, to copy or open.
	Source string

	Blocks   []block
	Messages *messages
	Change   *change
	// Part gives the content of a section that is seldom opened.
	Part string
	// Same leads to an event that shows the same content, in an offline file.
	Same *link
}

// detail returns the first tab.
func (p *panel) detail(ctx context.Context) (facts []fact, sections []section, err error) {
	e := p.event
	switch {
	case e.Exchange != nil:
		facts, sections, err = p.exchange(ctx, e.Exchange)
	case e.Tool != nil:
		facts, sections = p.tool(e.Tool)
	case e.Decision != nil:
		facts, sections = p.decision(e.Decision)
	case e.Runtime != nil:
		facts = []fact{{Label: "Value", Value: valueGist(e.Runtime.Value), Code: true}}
	}
	timing := ""
	if e.Timestamp != 0 {
		timing = time.UnixMilli(e.Timestamp).UTC().Format("2006-01-02 15:04:05.000 MST")
	}
	if e.DurationMS > 0 {
		timing = units.Duration(e.DurationMS) + prefixed(", from ", timing)
	}
	forks := fact{Label: "Forks"}
	for _, m := range p.forksAt(p.at.side, e) {
		forks.Links = append(forks.Links, link{m.ID, runAddress(m.ID)})
	}
	asked, askedErr := p.askedBy(ctx)
	facts, err = append(facts, asked, fact{Label: "Time", Value: timing}, forks), cmp.Or(err, askedErr)
	for _, key := range slices.Sorted(maps.Keys(e.Extra)) {
		sections = append(sections, section{Key: "extra", Title: gist(key), Closed: true, Blocks: p.value(e.Extra[key])})
	}
	facts = slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" && f.Links == nil && f.Part == "" })
	sections = slices.DeleteFunc(sections, func(s section) bool {
		return len(s.Blocks) == 0 && s.Messages == nil && s.Change == nil && s.Part == "" && s.Same == nil
	})
	return facts, sections, err
}

// prefixed returns text behind a prefix, or nothing if text is empty.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// askedBy leads to the model call that asked for the event, if one did.
func (p *panel) askedBy(ctx context.Context) (fact, error) {
	f := fact{Label: "Asked by"}
	caller, err := p.view.Caller(ctx, p.event)
	if caller.Number > 0 {
		f.Links = []link{{"event " + strconv.Itoa(caller.Number), p.place.at(p.at.side, caller).query()}}
	}
	return f, err
}

func (p *panel) tool(t *run.ToolCall) ([]fact, []section) {
	result := section{Key: "result", Title: "Result"}
	text := t.Result.Text()
	if text != "" {
		result.Note, result.Source = units.Size(int64(len(text))), p.source(ofResult)
	}
	switch {
	case t.Unanswered:
		result.Blocks = remark("The agent never sent a result to the model.")
	case t.Result.Error != "":
		result.Title, result.Tone, result.Blocks = "Error", "red", []block{p.longText(text, ofResult, markup.Auto)}
	case text == "":
		result.Blocks = remark("The result is empty.")
	default:
		if result.Blocks = p.contentBlocks(t.Result.Output); result.Blocks == nil {
			result.Blocks = []block{p.longText(text, ofResult, markup.Auto)}
		}
	}
	sections := []section{{Key: "arguments", Title: "Arguments", Blocks: p.value(t.Arguments)}, result}
	if written := p.written(t); written != nil {
		sections[0].Key, sections[0].Closed = "written-arguments", true
		sections = append(sections, *written)
	}
	if output := valueGist(t.Result.Output); t.Result.Error != "" && output != "" && output != "null" && diff.Readable(t.Result.Output) != text {
		sections = append(sections, section{Key: "result", Title: "Result", Blocks: p.value(t.Result.Output)})
	}
	if d := driftAt(p.view.Metadata, p.event.Number); d != nil {
		recorded := text
		if d.Cut {
			recorded = start(text, len(d.Got))
		}
		sections = slices.Insert(sections, 0, section{
			Key: "drift", Title: "Drift", Note: "the tool ran again and gave this; the model got the recorded result", Tone: "amber",
			Change: new(newChange("", recorded, d.Got)),
		})
	}
	return []fact{{Label: "Call id", Value: gist(t.CallID), Code: true}}, sections
}

func (p *panel) decision(d *run.Decision) ([]fact, []section) {
	sections := []section{{Key: "decision", Title: "Decision", Blocks: p.prose(d.Decision)}}
	if d.Original != nil {
		sections = append(sections, section{Key: "original", Title: "What the agent had decided", Tone: "amber", Blocks: p.prose(*d.Original)})
	}
	return []fact{{Label: "Label", Value: gist(d.Label)}}, append(sections,
		section{Key: "reasoning", Title: "Reasoning", Blocks: p.prose(d.Reasoning)},
		section{Key: "alternatives", Title: "Alternatives", Blocks: p.value(d.Alternatives)},
		section{Key: "context", Title: "Context", Blocks: p.value(d.ContextRef)},
	)
}
