package run

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// maxCount is more of anything than one call uses, and small enough to add up.
const maxCount = 1 << 32

// Charge returns what a model call is billed for, which is zero if it failed with
// no tokens. Ok is false if the reply gives no count, or tells of work that
// Usage leaves out or that has rates of its own, such as audio.
func (x *Exchange) Charge() (c Charge, ok bool) {
	if x.Model == ScriptedName {
		return Charge{}, false
	}
	u := x.Usage
	if u == (Usage{}) {
		return Charge{}, x.Failed() || x.Fault != ""
	}
	c = Charge{Model: x.Model, Usage: u, MinInput: u.Input(), MaxInput: u.Input()}

	// This runs while the agent waits, so the few fields are found by name alone.
	// A name within a JSON string has escaped quotes, and is passed over.
	var speed, place string
	first, last := findMember(x.Response, `"usage"`, '{')
	for _, usage := range [][]byte{leadingObject(first), leadingObject(last)} {
		c.LongWrites = max(c.LongWrites, countIn(usage, `"ephemeral_1h_input_tokens"`), countIn(usage, `"ttl_12h_tokens"`))
		c.Searches = max(c.Searches, countIn(usage, `"web_search_requests"`))
		speed = cmp.Or(wordIn(usage, `"speed"`), speed)
		place = cmp.Or(wordIn(usage, `"inference_geo"`), place)
		if countIn(usage, `"audio_tokens"`) > 0 || hasOtherIterations(usage) {
			return Charge{}, false
		}
	}
	service := wordIn(x.Response, `"service_tier"`)
	c.Tier = strings.Join(slices.DeleteFunc([]string{service, speed, place}, isStandard), "+")

	counts := []int64{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens - c.LongWrites, c.LongWrites, c.Searches}
	return c, slices.Min(counts) >= 0 && slices.Max(counts) <= maxCount
}

func isStandard(tier string) bool {
	return slices.Contains([]string{"", "auto", "default", "standard", "on_demand", "global", "not_available"}, tier)
}

// hasOtherIterations reports whether Anthropic compacted the conversation or
// turned to another model within the call.
func hasOtherIterations(usage []byte) bool {
	return slices.ContainsFunc([]string{`"compaction"`, `"advisor_message"`, `"fallback_message"`},
		func(kind string) bool { return bytes.Contains(usage, []byte(kind)) })
}

// values yields data from the start of each value that a quoted name has in it.
func values(data []byte, name string) iter.Seq[[]byte] {
	const space = " \t\r\n"
	return func(yield func([]byte) bool) {
		for {
			var found bool
			if _, data, found = bytes.Cut(data, []byte(name)); !found {
				return
			}
			value, isMember := bytes.CutPrefix(bytes.TrimLeft(data, space), []byte(":"))
			if isMember && !yield(bytes.TrimLeft(value, space)) {
				return
			}
		}
	}
}

// findMember returns the first and last of those values that start with a byte.
// A stream gives its counts at its start and at its end.
func findMember(data []byte, name string, start byte) (first, last []byte) {
	for value := range values(data, name) {
		if len(value) > 0 && value[0] == start {
			if last = value; first == nil {
				first = value
			}
		}
	}
	return first, last
}

// leadingObject returns the object that data starts with, whose strings hold no braces.
func leadingObject(data []byte) []byte {
	depth := 0
	for i, c := range data {
		switch c {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return data[:i+1]
			}
		}
	}
	return data
}

// wordIn returns the last string that a name has in data.
func wordIn(data []byte, name string) string {
	_, value := findMember(data, name, '"')
	word, _, _ := bytes.Cut(bytes.TrimPrefix(value, []byte(`"`)), []byte(`"`))
	return string(word)
}

// countIn returns the largest count that a name has in data.
func countIn(data []byte, name string) (largest int64) {
	for value := range values(data, name) {
		digits := len(value) - len(bytes.TrimLeft(value, "0123456789"))
		if digits > 0 {
			n, _ := strconv.ParseInt(string(value[:digits]), 10, 64) // the largest int64 if too long
			largest = max(largest, n)
		}
	}
	return largest
}
