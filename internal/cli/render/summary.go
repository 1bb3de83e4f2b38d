package render

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func typeWord(e run.Event) text {
	switch {
	case e.Tool != nil:
		return text{{cyan, "tool"}}
	case e.IsModelCall():
		return text{{magenta, "model"}}
	case e.Exchange != nil:
		return dim("http")
	case e.Decision != nil:
		return text{{green, "decision"}}
	}
	return dim("runtime")
}

// summary returns the gist of an event in two parts, each of which may take a
// line. A reply's tool calls are only named if callsShown is set.
func summary(e run.Event, callsShown bool) (head, tail text) {
	switch {
	case e.Tool != nil:
		t := e.Tool
		return list(spaces(1), name(boldCyan, t.Name), marks(t), gist(normal, diff.Readable(t.Arguments))), outcome(t)
	case e.Exchange != nil && e.Exchange.Format == run.FormatPlain:
		x := e.Exchange
		return name(normal, x.Method+" "+x.Path), failure(x, wire.ReadResponse(x).Error)
	case e.Exchange != nil:
		return replySummary(e.Exchange, callsShown)
	case e.Decision != nil:
		d := e.Decision
		if tail = gist(faint, d.Reasoning); !tail.isEmpty() {
			tail = join(dim("· "), tail)
		}
		if head = list(dim(" → "), gist(normal, d.Label), gist(bold, d.Decision)); d.Original != nil {
			head, tail = list(spaces(1), editedMark(), head), join(dim("· in place of "), gist(faint, *d.Original))
		}
		return head, tail
	case e.Runtime != nil:
		return list(dim(" → "), name(normal, e.Runtime.Kind), gist(faint, diff.Readable(e.Runtime.Value))), nil
	}
	return nil, nil
}

func replySummary(x *run.Exchange, callsShown bool) (head, tail text) {
	reply := wire.ReadResponse(x)
	var said, thought []string
	for _, b := range reply.Content {
		switch b.Type {
		case wire.BlockText:
			said = append(said, b.Text)
		case wire.BlockThinking:
			thought = append(thought, b.Thinking)
		case wire.BlockImage:
			said = append(said, "(image)")
		}
	}
	var calls []text
	for _, call := range reply.Calls {
		if callsShown {
			calls = append(calls, name(cyan, call.Name))
		} else {
			calls = append(calls, join(name(cyan, call.Name+" "), gist(normal, diff.Readable(call.Arguments))))
		}
	}
	if calls != nil {
		tail = join(dim("calls "), list(dim(", "), calls...))
	}
	words := gist(normal, strings.Join(said, " "))
	if thinking := gist(faint, strings.Join(thought, " ")); words.isEmpty() && !thinking.isEmpty() {
		words = join(dim("thinks: "), thinking)
	}
	head = list(dim(" · "), failure(x, reply.Error), list(spaces(1), earlyStop(reply.StopReason), words))
	if head.isEmpty() && tail.isEmpty() {
		head = dim("(empty reply)")
	}
	return head, tail
}

func earlyStop(reason string) text {
	if reason != "max_tokens" && reason != "refusal" {
		return nil
	}
	return text{{boldYellow, "[" + reason + "]"}}
}

// failure says how an exchange failed, and nothing if it did not.
func failure(x *run.Exchange, message string) text {
	switch {
	case x.Fault != "":
		return list(spaces(1), name(boldRed, "✗ "+string(x.Fault)), gist(red, x.Error))
	case x.Status >= http.StatusBadRequest:
		if message == "" {
			message = http.StatusText(x.Status)
		}
		return list(spaces(1), text{{boldRed, "✗ " + strconv.Itoa(x.Status)}}, gist(red, message))
	case message != "":
		return join(text{{boldRed, "✗ error "}}, gist(red, message))
	case x.Error != "":
		return join(text{{boldRed, "✗ cut short "}}, gist(red, x.Error))
	}
	return nil
}

func marks(t *run.ToolCall) text {
	var all []text
	if t.Edited {
		all = append(all, editedMark())
	}
	if t.Supplied {
		all = append(all, text{{boldYellow, "[supplied]"}})
	}
	if t.Lenient {
		all = append(all, text{{boldYellow, "[lenient: recorded for other arguments]"}})
	}
	if t.Server {
		all = append(all, text{{magenta, "[server]"}})
	}
	if t.Unanswered {
		all = append(all, text{{boldYellow, "[unanswered]"}})
	}
	return list(spaces(1), all...)
}

func editedMark() text { return text{{boldYellow, "[edited]"}} }

func outcome(t *run.ToolCall) text {
	result := gist(faint, diff.Readable(t.Result.Output))
	switch {
	case t.Unanswered:
		return nil
	case t.Result.Error != "":
		return join(text{{boldRed, "✗ "}}, gist(red, t.Result.Error))
	case result.isEmpty():
		return dim("→ (empty)")
	case t.Edited:
		result[0].style = yellow
	}
	return join(dim("→ "), result)
}
