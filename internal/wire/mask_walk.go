package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// maxWalkDepth is the nesting below which JSON is compared as text.
const maxWalkDepth = 64

// A Field is one leaf of a request, such as messages[3].content[0].text.
type Field struct{ Path, Text string }

// Fields flattens a request to the leaves that matching looks at.
func (m *Mask) Fields(body []byte) []Field {
	if !utf8.Valid(body) && !gjson.ValidBytes(body) {
		return []Field{{"body", fmt.Sprintf("%d bytes, SHA-256 %s", len(body), run.Sum(fixBoundary(body)))}}
	}
	var fields []Field
	w := walker{mask: m, leaf: func(path []string, _ gjson.Type, text string) {
		fields = append(fields, Field{cmp.Or(pathString(path), "body"), text})
	}}
	w.document(nil, string(fixBoundary(body)))
	return fields
}

func pathString(path []string) string {
	var b strings.Builder
	for _, step := range path {
		if _, err := strconv.Atoi(step); err == nil {
			b.WriteString("[" + step + "]")
			continue
		}
		if b.Len() > 0 {
			b.WriteByte('.')
		}
		b.WriteString(step)
	}
	return b.String()
}

// A walker visits the leaves of a JSON value in an order, and with a spelling,
// that do not depend on how it was written, and leaves out what is masked.
type walker struct {
	mask *Mask
	leaf func(path []string, kind gjson.Type, text string)
	// system is set within a system or developer message.
	system bool
	// results gives, by the offset of each object that holds a tool result, the
	// field whose content is to be left out.
	results map[int]string
}

func (w walker) document(path []string, raw string) {
	if w.mask.covers(path) || raw == "" {
		return
	}
	if !gjson.Valid(raw) {
		w.leaf(path, gjson.JSON, w.mask.text(raw, false))
		return
	}
	w.value(path, gjson.Parse(raw))
}

func (w walker) value(path []string, v gjson.Result) {
	switch {
	case v.Type == gjson.String:
		system := w.system || len(path) > 0 && (path[0] == "system" || path[0] == "instructions")
		w.leaf(path, v.Type, w.mask.text(v.Str, system))
	case v.Type == gjson.Number:
		w.leaf(path, v.Type, string(run.Canonical([]byte(v.Raw))))
	case v.Type != gjson.JSON || len(path) >= maxWalkDepth:
		w.leaf(path, v.Type, v.Raw)
	case v.IsArray():
		w.array(path, v)
	default:
		w.object(path, v)
	}
}

func (w walker) array(path []string, v gjson.Result) {
	var elements []gjson.Result
	v.ForEach(func(_, e gjson.Result) bool {
		elements = append(elements, e)
		return true
	})
	if len(elements) == 0 {
		w.leaf(path, v.Type, "[]")
		return
	}
	if text, ok := w.loneText(path, elements); ok {
		w.value(path, text)
		return
	}
	for i, e := range elements {
		if at := append(path, strconv.Itoa(i)); !w.mask.covers(at) { //nolint:gocritic // the path is a stack
			w.value(at, e)
		}
	}
}

// loneText returns the text of content that is one plain text block. Agents
// write such content as a block while it bears the cache marker, and as a
// string after that.
func (w walker) loneText(path []string, blocks []gjson.Result) (gjson.Result, bool) {
	if len(blocks) != 1 || len(path) == 0 || !slices.Contains([]string{"content", "system", resultStep}, path[len(path)-1]) {
		return gjson.Result{}, false
	}
	m := members(blocks[0])
	delete(m, "cache_control")
	plain := len(m) == 2 && m["type"].Str == BlockText && m["text"].Type == gjson.String
	return m["text"], plain && !w.mask.covers(append(path, "0", "text"))
}

func (w walker) object(path []string, v gjson.Result) {
	m := members(v)
	if len(m) == 0 && !slices.Equal(path, []string{"metadata"}) { // an empty object can turn an option on
		w.leaf(path, v.Type, "{}")
	}
	if m["type"].Str == "item_reference" { // its id is all that it says
		m["item"] = m["id"]
	}
	if field, ok := w.results[v.Index]; ok {
		delete(m, field)
		delete(m, "is_error")
	}
	if role := m["role"].Str; len(path) == 2 && (role == "system" || role == "developer") {
		w.system = true
	}
	names := make([]string, 0, len(m))
	for name := range m {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		if at := append(path, name); !w.mask.covers(at) { //nolint:gocritic // the path is a stack
			w.value(at, m[name])
		}
	}
}
