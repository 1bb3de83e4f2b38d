package render

import (
	"strconv"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/units"
)

// Timeline writes a run's header, then a line or two for each event. files[n]
// lists the files that event n changed, and files[0] those that changed after
// the last.
func (p *Printer) Timeline(m run.Metadata, events []run.Event, files map[int][]snapshot.Change) {
	defer p.flush()
	p.printHeader(m)
	if len(events) > 0 || len(files[0]) > 0 {
		p.print()
	}
	t := newTimeline(p, events)
	model, asked := m.Model, askedFor(events)
	for _, e := range events {
		if at := m.ForkPoint; at != nil && (at.Number == e.Number || at.Number == 0 && at.EventID == e.ID) {
			t.forkLine = len(t.lines)
		}
		var notes text
		if x := e.Exchange; e.IsModelCall() && x.Model != "" && x.Model != model {
			notes, model = name(magenta, "["+x.Model+"]"), x.Model
		}
		t.addEvent(e, notes, asked[e.ID])
		t.addFiles(files[e.Number])
	}
	t.addFiles(files[0])
	t.printLines()
}

// Step writes one event of a run that is under way, as a timeline would.
func (p *Printer) Step(e run.Event) {
	defer p.flush()
	t := newTimeline(p, []run.Event{e})
	t.typeWidth = len("decision  ")
	var notes text
	if e.Exchange != nil && e.Exchange.Model == run.ScriptedName {
		notes = name(magenta, "[scripted]")
	}
	t.addEvent(e, notes, true)
	t.printLines()
}

// askedFor tells, by a model call's id, whether its tool calls are events too.
func askedFor(events []run.Event) map[string]bool {
	asked := make(map[string]bool)
	for _, e := range events {
		caller, _ := e.Call()
		asked[caller] = true
	}
	return asked
}

// A timeline lays events out in columns: number, type, text, tokens and time.
type timeline struct {
	*Printer
	numberWidth, typeWidth, timeWidth int

	lines []timelineLine
	// forkLine is the first line of the edited event, or -1.
	forkLine int
}

type timelineLine struct{ words, costs text }

func newTimeline(p *Printer, events []run.Event) *timeline {
	t := &timeline{forkLine: -1, Printer: p, numberWidth: 2, typeWidth: len("model  ")}
	for _, e := range events {
		t.numberWidth = max(t.numberWidth, len(strconv.Itoa(e.Number)))
		t.typeWidth = max(t.typeWidth, typeWord(e).width()+2)
		t.timeWidth = max(t.timeWidth, elapsed(e).width())
	}
	return t
}

func tokens(e run.Event) text {
	if e.Exchange == nil || e.Exchange.Usage == (run.Usage{}) {
		return nil
	}
	return dim(units.Short(e.Exchange.Usage.Input()) + "→" + units.Short(e.Exchange.Usage.OutputTokens))
}

func elapsed(e run.Event) text {
	if e.DurationMS <= 0 {
		return nil
	}
	return dim(units.Duration(e.DurationMS))
}

// costs returns an event's tokens and time: in columns on a screen, and else in brackets.
func (t *timeline) costs(e run.Event) text {
	all := list(dim(", "), tokens(e), elapsed(e))
	if all.isEmpty() {
		return nil
	}
	if !t.fitted {
		return join(dim("("), all, dim(")"))
	}
	return list(spaces(2), tokens(e), elapsed(e).padLeft(t.timeWidth))
}

// room is the width of a line's text beside the given costs.
func (t *timeline) room(costs text) int {
	room := t.width - t.numberWidth - 2 - t.typeWidth
	if !costs.isEmpty() {
		room -= costs.width() + 2
	}
	return room
}

func (t *timeline) addLine(number int, kind, body, costs text) {
	var lead text
	if number > 0 {
		lead = plain(strconv.Itoa(number))
	}
	words := join(lead.padLeft(t.numberWidth), spaces(2), kind.padRight(t.typeWidth), body.clip(t.room(costs)))
	t.lines = append(t.lines, timelineLine{words, costs})
}

// printLines sets the costs flush right, no further out than the longest line needs.
func (t *timeline) printLines() {
	edge := 0
	for _, l := range t.lines {
		if t.fitted {
			edge = max(edge, list(spaces(2), l.words, l.costs).width())
		}
	}
	for i, l := range t.lines {
		if i == t.forkLine {
			t.printRule(boldYellow, "the fork starts here")
		}
		t.print(join(l.words, spaces(2)).padRight(edge-l.costs.width()), l.costs)
	}
}

func (t *timeline) addEvent(e run.Event, notes text, callsShown bool) {
	number := e.Number
	if x := e.Exchange; x != nil && x.Prompt != "" {
		t.addLine(number, text{{bold, "user"}}, gist(bold, x.Prompt), nil)
		number = 0
	}
	head, tail := summary(e, callsShown)
	head, costs := list(spaces(1), notes, head), t.costs(e)
	if whole := list(spaces(1), head, tail); head.isEmpty() || tail.isEmpty() || whole.width() <= t.room(costs) {
		t.addLine(number, typeWord(e), whole, costs)
		return
	}
	t.addLine(number, typeWord(e), head, costs)
	t.addLine(0, nil, tail, nil)
}

func (t *timeline) addFiles(changes []snapshot.Change) {
	var line text
	for i, c := range changes {
		next := list(spaces(2), line, changedPath(c))
		more := dim(" and " + strconv.Itoa(len(changes)-i) + " more")
		if need := next.width(); i > 0 && (need > t.room(nil) || i < len(changes)-1 && need+more.width() > t.room(nil)) {
			line = join(line.clip(t.room(nil)-more.width()), more)
			break
		}
		line = next
	}
	if line != nil {
		t.addLine(0, dim("files"), line, nil)
	}
}
