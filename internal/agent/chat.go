package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// chatDialect writes Chat Completions, in the plain forms that compatible servers share.
type chatDialect struct{}

func (chatDialect) opening(system string, tools []wire.Tool) ([]field, string, []json.RawMessage) {
	declared := each(tools, func(t wire.Tool) json.RawMessage {
		return object(str("type", "function"),
			field{"function", object(str("name", t.Name), optional("description", t.Description), field{"parameters", t.InputSchema})})
	})
	var items []json.RawMessage
	if system != "" {
		items = append(items, object(str("role", wire.RoleSystem), str("content", system)))
	}
	return []field{{"tools", array(declared...)}}, "messages", items
}

// user moves the results' images to the person's message, as a tool's holds only text.
func (chatDialect) user(results []result, rest []wire.Block) []json.RawMessage {
	var shown []wire.Block
	items := each(results, func(r result) json.RawMessage {
		if images := ofType(r.content, wire.BlockImage); len(images) > 0 {
			shown = append(append(shown, textBlock("[From the result of "+r.callID+"]")), images...)
		}
		return object(str("role", "tool"), str("tool_call_id", r.callID), str("content", r.text()))
	})
	if rest = append(shown, rest...); len(rest) > 0 && len(ofType(rest, wire.BlockImage)) == 0 {
		return append(items, object(str("role", wire.RoleUser), str("content", textOf(rest, "\n\n"))))
	}
	return append(items, message(wire.RoleUser, each(rest, func(b wire.Block) json.RawMessage {
		if b.Type == wire.BlockImage {
			return object(str("type", "image_url"), field{"image_url", object(str("url", imageURL(b)))})
		}
		return object(str("type", "text"), str("text", b.Text))
	}))...)
}

func (chatDialect) assistant(t turn) []json.RawMessage {
	calls := each(t.calls(), func(b wire.Block) json.RawMessage {
		function := object(str("name", b.Name), str("arguments", string(b.Input)))
		return object(append([]field{str("id", b.ID), str("type", "function"), {"function", function}}, t.kept.calls[b.ID]...)...)
	})
	fields := []field{str("role", wire.RoleAssistant), optional("content", textOf(t.blocks, "\n\n")), {"tool_calls", array(calls...)}}
	return []json.RawMessage{object(append(fields, t.kept.message...)...)}
}

func (chatDialect) closing(p params, _ []turn) []field {
	return append(p.chat(), literal("stream", "true"), literal("stream_options", `{"include_usage":true}`))
}

// keep gathers the model's reasoning under the names that its server gave it, and
// whatever else the server put on a call, such as a signature.
func (chatDialect) keep(r reply) kept {
	var (
		message  pieces
		details  []*pieces
		calls    = map[string]*pieces{}
		idsSoFar = map[int64]string{}
	)
	for event := range r.events() {
		delta := event.Get("choices.0.delta")
		if !delta.IsObject() {
			delta = event.Get("choices.0.message")
		}
		for _, name := range []string{"reasoning_content", "reasoning", "extra_content"} {
			message.take(name, delta.Get(name))
		}
		for _, detail := range delta.Get("reasoning_details").Array() {
			if len(details) == 0 || !details[len(details)-1].continuedBy(detail) {
				details = append(details, &pieces{})
			}
			details[len(details)-1].takeAll(detail)
		}
		for _, call := range delta.Get("tool_calls").Array() {
			index := call.Get("index").Int()
			id := cmp.Or(call.Get("id").Str, idsSoFar[index])
			if idsSoFar[index] = id; calls[id] == nil {
				calls[id] = &pieces{}
			}
			calls[id].takeAll(call, "index", "id", "type", "function", "custom")
		}
	}
	k := kept{message: message.fields(), calls: map[string][]field{}}
	if len(details) > 0 {
		whole := each(details, func(d *pieces) json.RawMessage { return object(d.fields()...) })
		k.message = append(k.message, field{"reasoning_details", array(whole...)})
	}
	for id, call := range calls {
		k.calls[id] = call.fields()
	}
	return k
}

// foreignKept returns the recorded reasoning of a turn, for the models whose
// servers refuse a tool call that comes back without it.
func foreignKept(t turn, m run.Model) kept {
	family := strings.ToLower(m.Name[strings.LastIndex(m.Name, "/")+1:])
	if m.Format != run.FormatChat || t.by.Format != run.FormatChat || !hasPrefix(family, "deepseek", "kimi", "glm") {
		return kept{}
	}
	var reasoning strings.Builder
	for _, b := range ofType(t.blocks, wire.BlockThinking) {
		reasoning.WriteString(b.Thinking)
	}
	return kept{message: []field{optional("reasoning_content", reasoning.String())}}
}

// pieces is an object that a stream sends bit by bit. Its prose grows, and any
// other member has its latest value.
type pieces struct {
	names  []string
	values map[string]gjson.Result
	prose  map[string][]byte
}

func (p *pieces) take(name string, value gjson.Result) {
	_, known := p.values[name]
	if value.Type == gjson.Null || known && value.Raw == `""` {
		return
	}
	if p.values == nil {
		p.values, p.prose = map[string]gjson.Result{}, map[string][]byte{}
	}
	if p.values[name] = value; !known {
		p.names = append(p.names, name)
	}
	if value.Type == gjson.String && slices.Contains([]string{"text", "summary", "reasoning", "reasoning_content"}, name) {
		p.prose[name] = append(p.prose[name], value.Str...)
	}
}

func (p *pieces) takeAll(piece gjson.Result, except ...string) {
	for _, f := range fieldsOf(piece, except...) {
		p.take(f.name, gjson.ParseBytes(f.value))
	}
}

// continuedBy reports whether a piece of reasoning_details belongs to p. A
// signature ends a detail, and encrypted ones come whole.
func (p *pieces) continuedBy(piece gjson.Result) bool {
	return p.values["signature"].Str == "" && !piece.Get("data").Exists() &&
		p.values["type"].Str == piece.Get("type").Str && p.values["index"].Int() == piece.Get("index").Int() &&
		cmp.Or(piece.Get("id").Str, p.values["id"].Str) == p.values["id"].Str
}

func (p *pieces) fields() []field {
	fields := make([]field, len(p.names))
	for i, name := range p.names {
		if fields[i] = (field{name, compact([]byte(p.values[name].Raw))}); len(p.prose[name]) > 0 {
			fields[i] = str(name, string(p.prose[name]))
		}
	}
	return fields
}
