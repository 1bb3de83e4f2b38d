package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// arguments are those of one call, by name. One that was left out is "" or 0.
type arguments struct {
	text   map[string]string
	number map[string]int
}

// parse reads a call's arguments. It takes "12" for 12 and 12 for "12", and null
// for an argument that is left out.
func (t tool) parse(data json.RawMessage) (arguments, error) {
	a := arguments{map[string]string{}, map[string]int{}}
	var fields map[string]json.RawMessage
	if len(bytes.TrimSpace(data)) > 0 && json.Unmarshal(data, &fields) != nil {
		return a, errors.New("they must be one well-formed JSON object")
	}
	var names []string
	for _, p := range t.parameters {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(names, name) {
			return a, fmt.Errorf("there is no argument %.80q, only %s", name, strings.Join(names, ", "))
		}
	}
	for _, p := range t.parameters {
		value := fields[p.name]
		if value == nil || string(value) == "null" {
			if p.kind == requiredText {
				return a, fmt.Errorf("%q is missing", p.name)
			}
			continue
		}
		text, ok := scalar(value)
		if p.kind != optionalNumber {
			if a.text[p.name] = text; !ok {
				return a, fmt.Errorf("%q must be a string", p.name)
			}
			continue
		}
		if ok && text == "" {
			continue
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || n < 0 || n != math.Trunc(n) {
			return a, fmt.Errorf("%q must be a whole number, counted from 1, and not %.40s", p.name, value)
		}
		a.number[p.name] = int(min(n, math.MaxInt32))
	}
	return a, nil
}

// scalar returns the text of a JSON string or number.
func scalar(value json.RawMessage) (text string, ok bool) {
	if json.Unmarshal(value, &text) == nil {
		return text, true
	}
	var n json.Number
	err := json.Unmarshal(value, &n)
	return n.String(), err == nil
}
