package tools

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/workspace"
)

func (b *Box) readFile(_ context.Context, a arguments) (string, error) {
	v := b.view()
	name, info, err := v.find(a.text["path"])
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", fmt.Errorf("%s is a folder; listFiles shows its files", display(name))
	}
	text, err := workspace.ReadText(v, name)
	if err != nil {
		return "", err
	}
	var labels string
	if given, _ := cleanPath(a.text["path"]); given != name {
		labels = note("%s is a link to this file", display(given))
	}
	if label := b.labeller(v)(name); label != "" {
		labels += note("%s", label)
	}
	lines := workspace.Lines(text)
	if len(lines) == 0 {
		return finish(display(name) + " (0 lines)\n" + labels), nil
	}
	from, to := max(a.number["from"], 1), a.number["to"]
	switch {
	case from > len(lines):
		return "", fmt.Errorf("%s has %s, so it has no line %d", display(name), units.Count(len(lines), "line"), from)
	case to == 0 || to > len(lines):
		to = len(lines)
	case to < from:
		return "", fmt.Errorf(`"to" (%d) is before "from" (%d); both are line numbers`, to, from)
	}
	body, last, err := numbered(lines[:to], from, max(a.number["column"], 1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", display(name), err)
	}
	return finish(fmt.Sprintf("%s (lines %d-%d of %d)\n%s%s", display(name), from, last, len(lines), labels, body)), nil
}

// numbered shows lines from one of them and a column of it on, as far as they fit.
func numbered(lines []string, from, column int) (body string, last int, err error) {
	var out strings.Builder
	for n := from; n <= len(lines); n++ {
		text, before := lines[n-1], ""
		if n == from && column > 1 {
			if text, before = dropRunes(text, column-1), ellipsis; text == "" {
				return "", 0, fmt.Errorf("line %d has %s, so it has no column %d", n, units.Count(utf8.RuneCountInString(lines[n-1]), "character"), column)
			}
		}
		switch {
		case out.Len()+len(text) <= maxOutput:
			fmt.Fprintf(&out, "%d: %s%s\n", n, before, text)
		case n > from:
			return out.String() + note("cut; for the rest, call readFile with from %d", n), n - 1, nil
		default:
			text = head(text, maxOutput)
			rest := note("line %d is cut; for the rest, call readFile with from %d and column %d", n, n, column+utf8.RuneCountInString(text))
			return fmt.Sprintf("%d: %s%s%s\n%s", n, before, text, ellipsis, rest), n, nil
		}
	}
	return out.String(), len(lines), nil
}

func dropRunes(text string, n int) string {
	for at := range text {
		if n--; n < 0 {
			return text[at:]
		}
	}
	return ""
}
