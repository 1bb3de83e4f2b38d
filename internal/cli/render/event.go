package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/wire"
)

// Event writes all of one event, with the body of its request if it is an
// exchange, and the files that it changed. Only inline images and other files
// are summed up. What a model call added, and its reply, come last.
func (p *Printer) Event(e run.Event, request []byte, files []snapshot.Change) {
	defer p.flush()
	p.printWhole(nil, list(spaces(2), text{{bold, "event " + strconv.Itoa(e.Number)}}, name(cyan, string(e.Type)), name(faint, e.ID)))
	var started text
	if e.Timestamp != 0 {
		started = plain(moment(time.UnixMilli(e.Timestamp).UTC()))
	}
	p.printFact("time", list(dim(" · "), started, elapsed(e)))
	switch {
	case e.Exchange != nil:
		p.printExchange(e.Exchange, request)
	case e.Tool != nil:
		p.printTool(e.Tool)
	case e.Decision != nil:
		d := e.Decision
		p.printFact("label", prose(normal, d.Label))
		p.printSection("decision", prose(normal, d.Decision))
		p.printSection("reasoning", prose(normal, d.Reasoning))
		p.printSection("alternatives", p.value(d.Alternatives))
		p.printSection("context", p.value(d.ContextRef))
	case e.Runtime != nil:
		p.printFact("kind", name(normal, e.Runtime.Kind))
		p.printFact("value", p.value(e.Runtime.Value))
	}
	for _, key := range slices.Sorted(maps.Keys(e.Extra)) {
		p.printSection(key, p.value(e.Extra[key]))
	}
	if len(files) > 0 {
		p.printHeading(bold, "files")
		p.Files(files)
	}
}

func (p *Printer) printHeading(s style, title string) {
	p.print()
	p.printRule(s, name(s, title)[0].s)
}

// printSection writes a heading and its body, or nothing if the body is empty.
func (p *Printer) printSection(title string, body text) {
	if !body.isEmpty() {
		p.printHeading(bold, title)
		p.printWhole(nil, body)
	}
}

func (p *Printer) printTool(t *run.ToolCall) {
	p.printFact("tool", list(spaces(1), name(boldCyan, t.Name), marks(t)))
	p.printFact("call id", name(normal, t.CallID))
	p.printFact("caller", name(normal, t.Caller))
	p.printSection("arguments", p.value(t.Arguments))
	p.printSection("error", prose(red, t.Result.Error))
	result := p.value(t.Result.Output)
	switch {
	case t.Unanswered:
		result = dim("The agent never sent a result to the model.")
	case t.Result.Error != "" && slices.Contains([]string{"null", t.Result.Error}, diff.Readable(t.Result.Output)):
		result = nil
	case t.Result.Error == "" && result.isEmpty():
		result = dim("(empty)")
	}
	p.printSection("result", result)
}

func (p *Printer) printExchange(x *run.Exchange, body []byte) {
	reply := wire.ReadResponse(x)
	var answered text
	if x.Status != 0 {
		answered = plain(strconv.Itoa(x.Status))
	}
	p.printFact("request", list(dim(" → "), name(normal, strings.TrimSpace(x.Method+" "+x.Path)), answered))
	p.printFact("fault", list(spaces(1), name(boldRed, string(x.Fault)), prose(red, x.Error)))
	if x.Format == run.FormatPlain {
		p.printSection("request", p.value(body))
		p.printSection("response", p.value(x.Response))
		return
	}
	request := wire.ReadRequest(x.Format, body)
	model := name(normal, request.Model)
	if reply.ModelServed != "" && reply.ModelServed != request.Model {
		model = list(spaces(1), model, name(faint, "(served by "+reply.ModelServed+")"))
	}
	p.printFact("model", model)
	p.printFact("tokens", usage(x.Usage))
	p.printFact("stop", name(normal, reply.StopReason))
	p.printFact("reply id", name(normal, reply.RequestID))
	p.printRequest(request, body)

	p.printHeading(boldCyan, "reply")
	p.printBlocks(reply.Content, 0)
	switch {
	case reply.Error != "":
		p.printWhole(text{{boldRed, "✗ "}}, prose(red, reply.Error))
	case len(reply.Content) == 0 && len(x.Response) > 0:
		p.printWhole(nil, p.value(x.Response))
	case len(reply.Content) == 0:
		p.print(dim("(none)"))
	}
}

func (p *Printer) printRequest(r wire.Request, body []byte) {
	if len(r.Params) > 0 {
		p.printHeading(bold, "parameters")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Params)) {
		p.printWhole(nil, join(name(faint, key+": "), p.value(r.Params[key])))
	}
	if len(r.Tools) > 0 {
		p.printHeading(bold, units.Count(len(r.Tools), "tool"))
	}
	for _, t := range r.Tools {
		p.printWhole(nil, list(spaces(1), name(boldCyan, t.Name), name(faint, t.Type)))
		for _, part := range []text{prose(normal, t.Description), p.value(t.InputSchema).restyled(faint)} {
			if !part.isEmpty() {
				p.printWhole(spaces(2), part)
			}
		}
	}
	p.printSection("system", prose(normal, r.System))
	if len(r.Messages) == 0 {
		p.printSection("request", p.value(body))
	}
	n := diff.History(r.Messages)
	p.printMessages(bold, "history: "+units.Count(n, "message"), r.Messages[:n])
	p.printMessages(boldCyan, "new: "+units.Count(len(r.Messages)-n, "message"), r.Messages[n:])
}

func (p *Printer) printMessages(s style, title string, messages []wire.Message) {
	for i, m := range messages {
		if i == 0 {
			p.printHeading(s, title)
		} else {
			p.print()
		}
		if m.Role == wire.RoleAssistant {
			p.print(name(magenta, m.Role))
		} else {
			p.print(name(bold, m.Role))
		}
		p.printBlocks(m.Content, 2)
	}
}

func (p *Printer) printBlocks(blocks []wire.Block, indent int) {
	for _, b := range blocks {
		var title, body text
		switch b.Type {
		case wire.BlockText:
			p.printWhole(spaces(indent), prose(normal, b.Text))
			continue
		case wire.BlockThinking:
			title, body = dim("thinking"), prose(faint, b.Thinking)
		case wire.BlockImage:
			title = join(dim("image "), prose(normal, diff.Readable(b.Source)))
		case wire.BlockToolUse:
			title, body = list(spaces(1), dim("calls"), name(boldCyan, b.Name), name(faint, b.ID)), p.value(b.Input)
		case wire.BlockToolResult:
			title, body = join(text{{cyan, "result "}}, name(faint, b.ToolUseID)), p.value(b.Content)
			if b.IsError {
				title[0] = piece{boldRed, "✗ error "}
			}
		default:
			whole := b.Raw
			if whole == nil {
				whole, _ = json.Marshal(b) // its parts were decoded from JSON
			}
			title, body = name(cyan, b.Type), p.value(whole)
		}
		p.printWhole(spaces(indent), title)
		if !body.isEmpty() {
			p.printWhole(spaces(indent+2), body)
		}
	}
}
