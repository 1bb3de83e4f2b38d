package page

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/wire"
)

const (
	// messagesAtOnce is how many messages come in one piece, the latest first.
	messagesAtOnce = 40
	// hashAtOnce is the size of request above which its hash comes as a part.
	hashAtOnce = 256 << 10
)

// messages are a stretch of a conversation.
type messages struct {
	List []message
	// Before counts the messages before these, which Earlier gives.
	Before  int
	Earlier string
}

type message struct {
	Role   string
	Blocks []block
}

func (p *panel) exchange(ctx context.Context, x *run.Exchange) ([]fact, []section, error) {
	body, err := p.view.Request(ctx, p.event)
	if err != nil {
		return nil, nil, err
	}
	reply := wire.ReadResponse(x)
	failed := section{Key: "error", Title: "Error", Tone: "red"}
	if why := failure(x, reply); why != "" {
		failed.Blocks = []block{p.text(why, markup.Plain)}
	}
	endpoint := fact{Label: "Endpoint", Value: gist(x.Method + " " + x.Path)}
	if x.Status != 0 && endpoint.Value != "" {
		endpoint.Value += " → " + strconv.Itoa(x.Status)
	}
	if x.Format == run.FormatPlain {
		return []fact{endpoint}, []section{
			failed, {Key: "request", Title: "Request", Blocks: p.value(body)}, {Key: "response", Title: "Response", Blocks: p.value(x.Response)},
		}, nil
	}

	request := wire.ReadRequest(x.Format, body)
	response := section{Key: "response", Title: "Response", Note: gist(reply.StopReason), Blocks: p.blocks(reply.Content)}
	if len(response.Blocks) == 0 && failed.Blocks == nil {
		response.Blocks = remark("The reply is empty.")
	}
	hash := fact{Label: "Request hash", Part: p.at.part("hash")}
	if len(body) <= hashAtOnce || p.offline {
		hash = p.hashOf(body)
	}
	facts := []fact{{Label: "Model", Value: modelText(cmp.Or(request.Model, x.Model), reply.ModelServed)}}
	if x.Usage != (run.Usage{}) {
		facts = append(facts, fact{Label: "Tokens", Value: usageText(x.Usage)})
	}
	if usd, known := p.engine.CallCost(x); known {
		facts = append(facts, fact{Label: "Cost", Value: units.Dollars(usd)})
	}
	facts = append(facts, endpoint, hash, fact{Label: "Reply id", Value: gist(reply.RequestID), Code: true})
	fresh, earlier := p.conversation(request, body)
	return facts, append([]section{failed, fresh, response, earlier}, p.settings(request)...), nil
}

func modelText(asked, served string) string {
	switch {
	case asked == run.ScriptedName:
		return "scripted: a small program, and no language model"
	case served != "" && served != asked && asked != "":
		return gist(asked + ", served by " + served)
	}
	return gist(cmp.Or(asked, served))
}

// conversation returns what a request adds, and what came before.
func (p *panel) conversation(request wire.Request, body []byte) (fresh, earlier section) {
	all := request.Messages
	if len(all) == 0 {
		return section{Key: "request", Title: "Request", Blocks: p.value(body)}, section{}
	}
	n := diff.History(all)
	if !p.offline {
		n = max(n, len(all)-messagesAtOnce)
	}
	fresh = section{Key: "new", Title: "New in this call", Note: units.Count(len(all)-n, "message"), Messages: p.messages(all[n:])}
	if n == 0 {
		return fresh, section{}
	}
	earlier = section{Key: "history", Title: "Earlier messages", Note: strconv.Itoa(n), Closed: true}
	switch {
	case !p.offline:
		earlier.Part = p.at.part("messages", "from", strconv.Itoa(n))
	case p.firstToShow("history", "") == nil:
		earlier.Messages = p.messages(all[:n])
	default:
		earlier.Blocks = remark("This file leaves out what each call repeats. The events before this one show it.")
	}
	return fresh, earlier
}

func (p *panel) messages(list []wire.Message) *messages {
	out := &messages{}
	for _, m := range list {
		out.List = append(out.List, message{gist(m.Role), p.blocks(m.Content)})
	}
	return out
}

// earlierMessages returns the last few of the request's first end messages.
func (p *panel) earlierMessages(ctx context.Context, end int) (*messages, error) {
	body, err := p.view.Request(ctx, p.event)
	if err != nil || p.event.Exchange == nil {
		return &messages{}, err
	}
	all := wire.ReadRequest(p.event.Exchange.Format, body).Messages
	end = min(end, len(all))
	from := max(0, end-messagesAtOnce)
	out := p.messages(all[from:end])
	if out.Before = from; from > 0 {
		out.Earlier = p.at.part("messages", "from", strconv.Itoa(from))
	}
	return out, nil
}

// settings returns a request's system prompt, tools and parameters.
func (p *panel) settings(request wire.Request) []section {
	system := section{Key: "system", Title: "System prompt", Note: proseGist(request.System), Closed: true}
	if request.System != "" {
		if system.Same = p.firstToShow("system", request.System); system.Same == nil {
			p.room = max(p.room, markup.Limit) // long messages do not crowd it out
			system.Blocks = p.prose(request.System)
		}
	}
	tools := section{Key: "tools", Title: "Tools", Closed: true}
	var names, whole []string
	for _, t := range request.Tools {
		names, whole = append(names, cmp.Or(t.Name, t.Type)), append(whole, t.Name, t.Description, string(t.InputSchema))
	}
	if len(names) > 0 {
		tools.Note = excerpt(strconv.Itoa(len(names))+": "+strings.Join(names, ", "), gistLength/2)
		if !p.offline {
			tools.Part = p.at.part("tools")
		} else if tools.Same = p.firstToShow("tools", strings.Join(whole, "\x00")); tools.Same == nil {
			tools.Blocks = p.toolBlocks(request.Tools)
		}
	}
	parameters := section{Key: "parameters", Title: "Parameters", Closed: true}
	if len(request.Params) > 0 {
		var text strings.Builder
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		if enc.Encode(request.Params) == nil {
			parameters.Note, parameters.Blocks = argumentsGist([]byte(text.String())), p.value([]byte(text.String()))
		}
	}
	return []section{system, tools, parameters}
}

func (p *panel) toolBlocks(tools []wire.Tool) []block {
	blocks := make([]block, len(tools))
	for i, t := range tools {
		blocks[i] = block{Kind: "offer", Title: gist(cmp.Or(t.Name, t.Type)), Inner: append(p.prose(t.Description), p.value(t.InputSchema)...)}
	}
	return blocks
}

// offeredTools is the part that lists a request's tools.
func (p *panel) offeredTools(ctx context.Context) ([]block, error) {
	body, err := p.view.Request(ctx, p.event)
	if err != nil || p.event.Exchange == nil {
		return nil, err
	}
	return p.toolBlocks(wire.ReadRequest(p.event.Exchange.Format, body).Tools), nil
}

func (p *panel) requestHash(ctx context.Context) (fact, error) {
	body, err := p.view.Request(ctx, p.event)
	return p.hashOf(body), err
}

func (p *panel) hashOf(body []byte) fact {
	return fact{Label: "Request hash", Value: gist(runjson.RequestHash(p.event, body)), Code: true}
}
