package runjson

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/retake/retake/internal/run"
)

// An object is a JSON object whose fields keep their order.
type object []field

type field struct {
	name  string
	value json.RawMessage
}

// set adds a field. A value that JSON cannot hold, which only damage can
// produce, is written as null so that the rest stays readable.
func (o *object) set(name string, value any) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	raw := json.RawMessage("null")
	if enc.Encode(value) == nil {
		raw = bytes.TrimSpace(buf.Bytes())
	}
	if !utf8.Valid(raw) {
		raw = bytes.ToValidUTF8(raw, []byte(string(utf8.RuneError)))
	}
	*o = append(*o, field{name, raw})
}

// setNonZero adds a field unless its value is the zero of its type.
func setNonZero[T comparable](o *object, name string, value T) {
	var zero T
	if value != zero {
		o.set(name, value)
	}
}

// keep adds an import's unknown fields, in the order of their names.
func (o *object) keep(extra map[string]json.RawMessage) {
	taken := make(map[string]bool, len(*o))
	for _, f := range *o {
		taken[f.name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		value := extra[name]
		if taken[name] {
			if string(value) == "null" {
				continue
			}
			for taken[name] || extra[name] != nil {
				name = "original_" + name
			}
			taken[name] = true
		}
		o.set(name, value)
	}
}

type cost struct {
	usd   float64
	known bool
}

// keepPriced is keep, after cost_usd if c is set. An import's field of that name
// then never passes for Retake's, even where Retake knows no cost.
func (o *object) keepPriced(extra map[string]json.RawMessage, c *cost) {
	at := len(*o)
	if c != nil {
		o.set("cost_usd", c.usd)
	}
	if o.keep(extra); c != nil && !c.known {
		*o = slices.Delete(*o, at, at+1)
	}
}

// nest adds inner as a field, with the unknown fields that extra holds under its name.
func (o *object) nest(name string, inner object, extra map[string]json.RawMessage) {
	if fields := fieldsOf(extra[name]); fields != nil {
		inner.keep(fields)
		delete(extra, name)
	}
	o.set(name, inner.encode())
}

// fieldsOf returns the fields of an object, and nil for anything else.
func fieldsOf(raw json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil {
		return nil
	}
	return fields
}

func (o object) encode() json.RawMessage {
	out := []byte{'{'}
	for i, f := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, run.Quote(f.name)...), ':'), f.value...)
	}
	return append(out, '}')
}
