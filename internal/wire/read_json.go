package wire

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// wellFormed reports whether data is one JSON value. Unlike gjson.Valid it
// bounds nesting, so no input can exhaust the stack.
func wellFormed(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// rawValue returns v's JSON, or nil if v is absent or damaged. Every raw field
// of the view passes through here, so that the view can always be marshalled.
func rawValue(v gjson.Result) json.RawMessage {
	if raw := []byte(strings.TrimSpace(v.Raw)); len(raw) > 0 && wellFormed(raw) {
		return raw
	}
	return nil
}

// elementsOf yields the elements of v if it is an array.
func elementsOf(v gjson.Result) iter.Seq[gjson.Result] {
	if !v.IsArray() {
		v = gjson.Result{}
	}
	return v.Values()
}

// membersOf yields the names and values of v if it is an object.
func membersOf(v gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if v.IsObject() {
			v.ForEach(func(name, value gjson.Result) bool { return yield(name.Str, value) })
		}
	}
}

// firstOf returns the first of v's paths that holds something other than null.
func firstOf(v gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if r := v.Get(path); r.Type != gjson.Null {
			return r
		}
	}
	return gjson.Result{}
}

// argumentsText turns what a model wrote into [run.ToolCall] arguments.
func argumentsText(text string) json.RawMessage {
	trimmed := cmp.Or(strings.TrimSpace(text), "{}")
	if raw := []byte(trimmed); raw[0] == '{' && wellFormed(raw) {
		return raw
	}
	return run.Quote(text)
}

// argumentsSource returns the text of arguments given as a string or, as some
// compatible servers do, as the value itself.
func argumentsSource(v gjson.Result) string {
	if v.Type == gjson.String || v.Type == gjson.Null {
		return v.Str
	}
	return v.Raw
}

func argumentsOf(v gjson.Result) json.RawMessage { return argumentsText(argumentsSource(v)) }

// A bracketCount follows JSON that comes in pieces, to tell when it is whole
// without reading it again.
type bracketCount struct {
	depth           int
	quoted, escaped bool
}

func countBrackets[T string | []byte](c *bracketCount, piece T) {
	for i := range len(piece) {
		switch b := piece[i]; {
		case c.escaped:
			c.escaped = false
		case b == '"':
			c.quoted = !c.quoted
		case c.quoted:
			c.escaped = b == '\\'
		case b == '{' || b == '[':
			c.depth++
		case b == '}' || b == ']':
			c.depth--
		}
	}
}
