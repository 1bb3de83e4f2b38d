package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/retake/retake/internal/run"
)

// A Splice puts the content of one tool result in the place of another.
type Splice struct {
	// Item is the index of the item that holds Old.
	Item     int
	Old, New *ResultRef
}

// NewResult returns a result as a request in the body's format would carry it.
// Only Messages can flag an error, so in the other formats the text says so.
func (b *Body) NewResult(r run.Result) *ResultRef {
	text, failed := r.Text(), r.Error != ""
	if failed && b.Format != run.FormatMessages {
		failed = false
		if !strings.HasPrefix(strings.ToLower(text), "error") {
			text = "Error: " + text
		}
	}
	return &ResultRef{mask: b.scanner.mask, content: string(run.Quote(text)), isError: failed}
}

// WithResults returns the request with the splices, which are in its order, made.
func (b *Body) WithResults(splices []Splice) *Body {
	if len(splices) == 0 {
		return b
	}
	out, done := make([]byte, 0, len(b.Raw)), 0
	for _, s := range splices {
		start, end := b.offsets[s.Item]+s.Old.start, b.offsets[s.Item]+s.Old.end
		holder := setField(b.Raw[start:end], s.Old.field, []byte(s.New.content))
		if s.New.isError {
			holder = setField(holder, "is_error", []byte("true"))
		} else if s.Old.isError {
			holder = setField(holder, "is_error", nil)
		}
		out, done = append(append(out, b.Raw[done:start]...), holder...), end
	}
	return b.scanner.Scan(b.Format, append(out, b.Raw[done:]...))
}

// WithModel returns the request, addressed to another model.
func (b *Body) WithModel(model string) *Body {
	if b.opaque || b.Format == run.FormatPlain {
		return b
	}
	return b.scanner.Scan(b.Format, setField(b.Raw, "model", run.Quote(model)))
}

// WithSystem returns the request with text as its whole system prompt, in the
// sense of [Request.System]. Empty text leaves it with none.
func (b *Body) WithSystem(text string) *Body {
	if b.opaque || b.Format == run.FormatPlain {
		return b
	}
	var value []byte
	if text != "" {
		value = run.Quote(text)
	}
	items, role := b.withoutOpening()
	if b.Format == run.FormatChat && value != nil {
		items = slices.Insert(items, 0, `{"role":"`+role+`","content":`+string(value)+`}`)
	}
	raw := b.Raw
	if b.list != "" {
		raw = setField(raw, b.list, []byte("["+strings.Join(items, ",")+"]"))
	}
	switch b.Format {
	case run.FormatMessages:
		raw = setField(raw, "system", value)
	case run.FormatResponses:
		raw = setField(raw, "instructions", value)
	}
	return b.scanner.Scan(b.Format, raw)
}

// withoutOpening returns the items less the system and developer messages that
// open the conversation, and which of the two roles the agent uses.
func (b *Body) withoutOpening() (items []string, role string) {
	role, opening := "system", true
	for _, item := range b.Items {
		if opening && item.system {
			if item.role == "developer" {
				role = item.role
			}
			continue
		}
		opening = opening && item.role != "user" && !item.FromModel && !item.onlyResults
		items = append(items, item.raw)
	}
	return items, role
}

// setField returns a copy of a JSON object with a field set, or removed if value is empty.
func setField(object []byte, name string, value []byte) []byte {
	var out []byte
	var err error
	if len(value) == 0 {
		out, err = sjson.DeleteBytes(object, name)
	} else {
		out, err = sjson.SetRawBytes(object, name, value)
	}
	if err != nil { // not an object after all, so the provider will refuse it either way
		return object
	}
	return out
}
