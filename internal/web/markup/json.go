package markup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"html/template"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/units"
)

const (
	// maxJSONDepth is the depth from which values are shown as recorded, on one line.
	maxJSONDepth = 24
	// lineWidth is how long, in bytes, an object or array on one line may be.
	lineWidth = 64
	// minMedia is the length from which base64 is folded away. Hashes are shorter.
	minMedia = 256
)

// JSON shows a value indented and coloured, with its keys and digits as they were
// recorded. Objects and arrays of several lines fold, a string of several lines is
// a block of text, and base64 media is summed up. What is not JSON is [Plain].
func JSON(data []byte) template.HTML {
	if !isJSON(data) {
		return Plain(string(data))
	}
	var w writer
	w.raw(`<div class="m-json">`)
	w.member(readValue(jsontext.NewDecoder(bytes.NewBuffer(data), asRecorded()...)), 0, "")
	w.raw("</div>")
	return w.html()
}

func asRecorded() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
}

func isJSON(data []byte) bool { return jsontext.Value(data).IsValid(asRecorded()...) }

// A value is a JSON value, with its name if it is an object's member.
type value struct {
	// name is in quotes, or empty.
	name string
	// kind is 0 for what is too deep to be read.
	kind jsontext.Kind
	// text is a string's content, or the spelling of any other value without items.
	text  string
	items []value
	// width is the value's length on one line, with its name.
	width int
}

// readValue reads the next value of valid JSON.
func readValue(dec *jsontext.Decoder) value {
	v := value{kind: dec.PeekKind()}
	if nests := v.kind == '{' || v.kind == '['; nests && dec.StackDepth() >= maxJSONDepth {
		raw, _ := dec.ReadValue()
		return value{text: string(raw), width: len(raw)}
	} else if !nests {
		token, _ := dec.ReadToken()
		v.text = token.String()
		v.width = len(v.text) + 2
		if v.isBlock() {
			v.width += lineWidth
		}
		return v
	}
	_, _ = dec.ReadToken()
	for next := dec.PeekKind(); next != '}' && next != ']' && next != 0; next = dec.PeekKind() {
		name := ""
		if v.kind == '{' {
			token, _ := dec.ReadToken()
			name = quote(token.String())
		}
		item := readValue(dec)
		item.name, item.width = name, item.width+len(name)
		v.items, v.width = append(v.items, item), v.width+item.width+2
	}
	_, _ = dec.ReadToken()
	return v
}

func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(quoted)
}

func (v value) isBlock() bool {
	return v.kind == '"' && strings.Contains(strings.TrimSpace(v.text), "\n")
}

// isVector reports whether v is an array of numbers, which reads best run together.
func (v value) isVector() bool {
	return v.kind == '[' && !slices.ContainsFunc(v.items, func(item value) bool { return item.kind != '0' })
}

func (v value) brackets() (open, end, noun string) {
	if v.kind == '{' {
		return "{", "}", "key"
	}
	return "[", "]", "item"
}

// mediaNote sums v up as a comparison does, if it is an encoded file.
func (v value) mediaNote() (string, bool) {
	if v.kind != '"' || len(v.text) < minMedia || strings.ContainsAny(v.text, " \n") {
		return "", false
	}
	var member [2]string
	err := json.Unmarshal([]byte(diff.Readable([]byte("["+cmp.Or(v.name, `""`)+","+quote(v.text)+"]"))), &member)
	return member[1], err == nil && len(member[1]) < len(v.text)
}

// member writes a value on lines of its own. Margins indent them, so that long
// ones wrap in place; the spaces in m-indent have no width, and are for copying.
func (w *writer) member(v value, depth int, comma string) {
	indent := func() { w.span("m-indent", strings.Repeat("  ", depth)) }
	open, end, noun := v.brackets()
	note, isMedia := v.mediaNote()
	switch {
	case isMedia:
		w.raw("<details><summary>")
		indent()
		w.name(v)
		w.span("m-target", note)
		w.raw(comma, `</summary><div class="m-block">`)
		w.text(v.text)
		w.raw("</div></details>")
		w.encodedPicture(v.text)
	case v.isBlock():
		w.raw("<div>")
		indent()
		w.name(v)
		w.pre("m-block", func() {
			if isPatch(v.text) {
				w.patch(v.text)
			} else {
				w.text(v.text)
			}
		})
		w.raw("</div>")
	case len(v.items) == 0 || v.width <= lineWidth:
		w.raw("<div>")
		indent()
		w.inline(v)
		w.raw(comma, "</div>")
	default:
		w.raw(`<details open><summary data-folded=" `, units.Count(len(v.items), noun), " ", end, comma, `">`)
		indent()
		w.name(v)
		w.raw(open, `</summary><div class="m-items">`)
		w.items(v, depth+1)
		w.raw("</div><div>")
		indent()
		w.raw(end, comma, "</div></details>")
	}
}

func (w *writer) items(v value, depth int) {
	if v.isVector() {
		w.span("m-indent", strings.Repeat("  ", depth))
		numbers := make([]string, len(v.items))
		for i, item := range v.items {
			numbers[i] = item.text
		}
		w.span(classNumber, strings.Join(numbers, ", "))
		return
	}
	for i, item := range v.items {
		comma := ","
		if i == len(v.items)-1 {
			comma = ""
		}
		w.member(item, depth, comma)
	}
}

func (w *writer) name(v value) {
	if v.name != "" {
		w.span(className, v.name)
		w.raw(": ")
	}
}

func (w *writer) inline(v value) {
	w.name(v)
	switch v.kind {
	case '{', '[':
		open, end, _ := v.brackets()
		w.raw(open)
		for i, item := range v.items {
			if i > 0 {
				w.raw(", ")
			}
			w.inline(item)
		}
		w.raw(end)
	case '"':
		w.span(classString, quote(v.text))
	case '0':
		w.span(classNumber, v.text)
	case 't', 'f', 'n':
		w.span(classKeyword, v.text)
	default:
		w.text(v.text)
	}
}
