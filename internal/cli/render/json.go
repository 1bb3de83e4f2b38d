package render

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/diff"
)

const (
	// maxFlatWidth bounds an object or array that stays on one line.
	maxFlatWidth = 80
	// maxIndentDepth is the depth below which JSON is no longer spread over lines.
	maxIndentDepth = 16
)

// value returns a JSON value for reading. A string is shown as its text, and an
// object or array, even one within a string, is indented.
func (p *Printer) value(raw []byte) text {
	s := diff.Readable(raw)
	if trimmed := strings.TrimSpace(s); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		if spaced := diff.Readable([]byte(trimmed)); gjson.Valid(spaced) {
			return appendJSON(nil, gjson.Parse(spaced), 0, 0, min(p.width-4, maxFlatWidth))
		}
	}
	return prose(normal, s)
}

// appendJSON writes v, which starts at a column. An object or array that would
// pass width gets a line for each member.
func appendJSON(out text, v gjson.Result, depth, column, width int) text {
	if v.Type != gjson.JSON || depth == maxIndentDepth || len(v.Raw) == len("{}") {
		return append(out, prose(normal, v.Raw)...)
	}
	outer := "\n" + strings.Repeat("  ", depth)
	first, between := outer+"  ", ","+outer+"  "
	if column+len(v.Raw) <= width {
		outer, first, between = "", "", ", "
	}
	out = append(out, piece{normal, v.Raw[:1]})
	separator := first
	for key, member := range v.ForEach {
		out = append(out, piece{normal, separator})
		separator = between
		start := 2 * (depth + 1)
		if v.IsObject() {
			out = append(append(out, prose(cyan, key.Raw)...), piece{normal, ": "})
			start += len(key.Raw) + len(": ,")
		}
		if first == "" {
			start = 0
		}
		out = appendJSON(out, member, depth+1, start, width)
	}
	return append(out, piece{normal, outer + v.Raw[len(v.Raw)-1:]})
}
