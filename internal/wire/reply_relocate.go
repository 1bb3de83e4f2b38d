package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// RelocateReply is [Relocate] for a reply, whole or streamed. A path that is
// split across deltas is replaced within the first of them. Thinking stays as
// it is, since its signature would no longer verify.
func RelocateReply(f run.Format, body []byte, moves []Move) []byte {
	finder := newPathFinder(moves)
	if len(finder.moves) == 0 {
		return body
	}
	layout := replyLayout{format: f, deltas: map[deltaKey][]gjson.Result{}}
	if text := string(body); isEventStream(text) {
		for data := range streamEvents(text) {
			if wellFormed([]byte(data.Raw)) {
				layout.add(data)
			}
		}
	} else if wellFormed(body) {
		layout.add(gjson.Parse(text))
	}

	var edits []pathEdit
	for _, pieces := range layout.deltas {
		edits = append(edits, finder.findAcross(pieces)...)
	}
	slices.SortFunc(layout.apart, func(a, b gjson.Result) int { return a.Index - b.Index })
	at := 0
	for _, v := range layout.apart {
		edits = append(edits, finder.find(body[at:v.Index], at)...)
		at = v.Index + len(v.Raw)
	}
	edits = append(edits, finder.find(body[at:], at)...)
	slices.SortFunc(edits, func(a, b pathEdit) int { return a.start - b.start })
	return applyPathEdits(body, edits)
}

// findAcross returns the edits for one text that comes in several strings.
func (p *pathFinder) findAcross(pieces []gjson.Result) []pathEdit {
	joined := []byte{'"'}
	for _, piece := range pieces {
		joined = append(joined, piece.Raw[1:len(piece.Raw)-1]...)
	}
	found := p.find(joined, -1)

	var edits []pathEdit
	start := 0
	for _, piece := range pieces {
		end, shift := start+len(piece.Raw)-len(`""`), piece.Index+1-start
		for len(found) > 0 && found[0].start < end {
			e := &found[0]
			edits = append(edits, pathEdit{e.start + shift, min(e.end, end) + shift, e.text})
			if e.end > end {
				e.start, e.text = end, ""
				break
			}
			found = found[1:]
		}
		start = end
	}
	return edits
}

// A replyLayout lists the values of a reply that cannot be relocated where they stand.
type replyLayout struct {
	format run.Format
	// apart holds thinking and deltas. No two of them overlap.
	apart  []gjson.Result
	deltas map[deltaKey][]gjson.Result
}

// A deltaKey names the text that a delta adds to.
type deltaKey struct {
	kind        string
	item, index int64
}

func (l *replyLayout) add(v gjson.Result) {
	switch kind := v.Get("type").Str; l.format {
	case run.FormatMessages, run.FormatNeutral:
		l.keepThinking(v.Get("content").Array()...)
		l.keepThinking(v.Get("content_block"))
		if delta := v.Get("delta"); !l.keepThinking(delta) {
			l.addDelta(deltaKey{index: v.Get("index").Int()}, firstOf(delta, "text", "partial_json"))
		}
	case run.FormatChat:
		for choice := range elementsOf(v.Get("choices")) {
			l.addChoice(choice)
		}
	case run.FormatResponses:
		if strings.HasPrefix(kind, "response.reasoning") {
			l.apart = append(l.apart, v)
			return
		}
		l.keepThinking(v.Get("item"), v.Get("part"))
		l.keepThinking(firstOf(v, "output", "response.output").Array()...)
		l.addDelta(deltaKey{kind, v.Get("output_index").Int(), v.Get("content_index").Int()}, v.Get("delta"))
	case run.FormatPlain:
	}
}

func (l *replyLayout) addChoice(choice gjson.Result) {
	number := choice.Get("index").Int()
	for _, part := range []string{"message", "delta"} {
		for name, value := range membersOf(choice.Get(part)) {
			switch {
			case isThinking(name):
				l.apart = append(l.apart, value)
			case name == "content" && value.IsArray():
				l.keepThinking(value.Array()...)
			case part == "message":
			case name == "content":
				l.addDelta(deltaKey{name, number, 0}, value)
			case name == "function_call":
				l.addDelta(deltaKey{name, number, 0}, value.Get("arguments"))
			case name == "tool_calls":
				for call := range elementsOf(value) {
					l.addDelta(deltaKey{name, number, call.Get("index").Int()}, firstOf(call, "function.arguments", "custom.input"))
				}
			}
		}
	}
}

func (l *replyLayout) addDelta(key deltaKey, v gjson.Result) {
	if v.Type == gjson.String {
		l.apart = append(l.apart, v)
		l.deltas[key] = append(l.deltas[key], v)
	}
}

// keepThinking sets apart those of values whose type is a kind of thinking,
// and reports whether there were any.
func (l *replyLayout) keepThinking(values ...gjson.Result) bool {
	count := len(l.apart)
	for _, v := range values {
		if isThinking(v.Get("type").Str) {
			l.apart = append(l.apart, v)
		}
	}
	return len(l.apart) > count
}

func isThinking(name string) bool {
	return strings.Contains(name, "thinking") || strings.HasPrefix(name, "reasoning") || strings.HasPrefix(name, "signature")
}
