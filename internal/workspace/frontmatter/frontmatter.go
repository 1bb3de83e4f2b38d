// Package frontmatter reads the YAML at the head of a Markdown file, as people
// and models write it.
package frontmatter

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	goyaml "github.com/goccy/go-yaml"

	"github.com/retake/retake/internal/fault"
)

const (
	// MaxSize bounds the front matter of one file.
	MaxSize = 64 << 10
	// maxDepth bounds the nesting of brackets, whose cost to the parser is quadratic.
	maxDepth = 100
)

// Split cuts a text with plain line ends into its front matter and the rest.
// Blank lines may come before the opening "---". In yaml, that line and those
// before it are left empty, so that a line has the number that it has in the file.
// If there is no front matter, or it is never closed, body is the text and ok is false.
func Split(text string) (yaml, body string, ok bool) {
	start, end, opening := 0, 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		mark := strings.TrimRight(line, " \t\r\n")
		switch {
		case start == 0 && mark == "":
		case start == 0 && strings.TrimSpace(mark) == "---":
			start, opening = end, strings.Count(text[:end], "\n")
		case start == 0:
			return "", text, false
		case mark == "---":
			return strings.Repeat("\n", opening) + text[start:end-len(line)], text[end:], true
		}
	}
	return "", text, false
}

// Decode reads front matter into a struct with yaml tags, or a map. Unknown
// fields are ignored. The value of a top-level field is taken as it stands where
// YAML would want quotes around it: for a colon in it, a sign at its start, or a
// "#" as in "account #2". An error is one line, and names the line at fault.
func Decode(yaml string, into any) error {
	if len(yaml) > MaxSize {
		return fmt.Errorf("the front matter is over the limit of %d KiB", MaxSize>>10)
	}
	if depth(yaml) > maxDepth {
		return fmt.Errorf("the front matter has brackets more than %d deep", maxDepth)
	}
	err := unmarshal(quoteProse(yaml), into)
	if located, ok := errors.AsType[goyaml.Error](err); ok && located.GetToken() != nil {
		message := located.GetMessage()
		if mistyped, ok := errors.AsType[*goyaml.TypeError](err); ok { // whose own words are about Go's types
			message = "this kind of value does not belong here"
			if mistyped.DstType != nil && mistyped.DstType.Kind() == reflect.String {
				message = "a text is expected here; put the value in quotes"
			}
		}
		return fmt.Errorf("line %d: %s", located.GetToken().Position.Line, strings.Join(strings.Fields(message), " "))
	}
	return err
}

func unmarshal(yaml string, into any) error {
	return fault.Catch(func() error { return goyaml.Unmarshal([]byte(yaml), into) })
}

func depth(yaml string) (deepest int) {
	open := 0
	for _, c := range []byte(yaml) {
		switch c {
		case '[', '{':
			open++
			deepest = max(deepest, open)
		case ']', '}':
			open = max(open-1, 0)
		}
	}
	return deepest
}

// quoteProse puts quotes around each top-level value that needs them. Every field stays on its line.
func quoteProse(yaml string) string {
	lines := strings.Split(yaml, "\n")
	for from, to := 0, 0; from < len(lines); from = to {
		for to = from + 1; to < len(lines) && (lines[to] == "" || lines[to][0] == ' ' || lines[to][0] == '\t'); {
			to++
		}
		field := lines[from:to]
		key, value, _ := strings.Cut(field[0], ":")
		if value = strings.TrimSpace(value); !isKey(key) || !needsQuotes(value, field) {
			continue
		}
		words := []string{value}
		for i := 1; i < len(field); i++ {
			if more := strings.TrimSpace(field[i]); more != "" && more[0] != '#' {
				words = append(words, more)
			}
			field[i] = ""
		}
		field[0] = key + ": " + strconv.Quote(strings.Join(words, " "))
	}
	return strings.Join(lines, "\n")
}

func isKey(s string) bool {
	return s != "" && s[0] != '-' && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// needsQuotes reports whether YAML would refuse or cut short a field whose first line holds value.
func needsQuotes(value string, field []string) bool {
	if value == "" || strings.HasPrefix(value, "# ") {
		return false
	}
	text := strings.Join(field, "\n")
	if !strings.ContainsAny(value[:1], `"'[{|>`) {
		_, after, found := strings.Cut(text, " #")
		if found && after != "" && after[0] != ' ' && after[0] != '\n' || strings.ContainsAny(value[:1], "*&!") {
			return true
		}
	}
	var alone map[string]any
	if unmarshal(text, &alone) == nil {
		return false
	}
	// A quote or a bracket that is never closed is a mistake, and no prose.
	switch value[0] {
	case '"', '\'':
		return strings.Count(text, value[:1]) > 1
	case '[':
		return strings.Contains(text, "]")
	}
	return value[0] != '{' && value[0] != '|' && value[0] != '>'
}
