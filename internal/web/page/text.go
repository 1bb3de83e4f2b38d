package page

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/web/markup"
)

// gistLength is more than a wide screen shows on a line.
const gistLength = 240

// gist returns the start of a text, on one line.
func gist(text string) string { return excerpt(text, gistLength) }

func excerpt(text string, length int) string {
	return clip(markup.Visible(strings.Join(strings.Fields(start(text, 8*length)), " ")), length)
}

// start returns at most n bytes of text, and no part of a character.
func start(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for stop := max(0, n-utf8.UTFMax); n > stop && !utf8.RuneStart(text[n]); {
		n--
	}
	return text[:n]
}

func clip(text string, n int) string {
	if len(text) > n {
		return start(text, n) + diff.Ellipsis
	}
	return text
}

// proseGist is gist, less the Markdown marks that would only be noise on one line.
func proseGist(text string) string {
	return gist(strings.NewReplacer("**", "", "```", "", "\n### ", " ", "\n## ", " ", "\n# ", " ").Replace("\n" + start(text, 8*gistLength)))
}

// valueGist returns the start of a JSON value, reading little of a long one.
func valueGist(value []byte) string {
	const read = 16 << 10
	switch {
	case len(value) <= read:
		return gist(diff.Readable(value))
	case value[0] == '"':
		return gist(gjson.Parse(string(value[:read]) + `"`).Str)
	}
	if first := gjson.Get(string(value[:read])+`"`, "0"); value[0] == '[' && first.Get("type").Exists() { // content blocks
		return gist(cmp.Or(first.Get("text").Str, first.Get("title").Str, first.Get("type").Str))
	}
	return gist(string(value[:read]))
}

// argumentsGist is valueGist, less the braces and quotes of an object.
func argumentsGist(arguments []byte) string {
	object := gjson.ParseBytes(arguments)
	if !object.IsObject() {
		return valueGist(arguments)
	}
	var pairs []string
	var last gjson.Result
	for name, value := range object.ForEach {
		if pairs, last = append(pairs, name.Str+": "+valueGist([]byte(value.Raw))), value; len(pairs) == gistLength/8 {
			break
		}
	}
	if len(pairs) == 1 && last.Str != "" { // a command, path or query needs no name
		return gist(last.Str)
	}
	return gist(strings.Join(pairs, ", "))
}

// sentence writes an error's message as a page would.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if message == "" {
		return ""
	}
	return strings.TrimSuffix(string(unicode.ToUpper(first))+markup.Visible(message[size:]), ".") + "."
}
