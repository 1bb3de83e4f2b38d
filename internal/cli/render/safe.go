package render

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/retake/retake/internal/run"
)

// Safe returns s with everything that could act on a terminal, or hide or
// reorder text, spelled out as in Go: \r, \x1b, \u202e, and \xff for a byte that
// is not UTF-8. Newlines and tabs stay.
func Safe(s string) string {
	var out []byte
	done := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || run.Hidden(r) {
			out = append(out, s[done:i]...)
			switch done = i + size; {
			case r == '\r':
				out = append(out, `\r`...)
			case size == 1:
				out = fmt.Appendf(out, `\x%02x`, s[i])
			case r <= 0xffff:
				out = fmt.Appendf(out, `\u%04x`, r)
			default:
				out = fmt.Appendf(out, `\U%08x`, r)
			}
		}
		i += size
	}
	if out == nil {
		return s
	}
	return string(out) + s[done:]
}

// name returns a recorded id, path or name, exactly and on one line.
func name(s style, recorded string) text {
	safe := strings.ReplaceAll(Safe(recorded), "\n", `\n`)
	return text{{s, strings.ReplaceAll(safe, "\t", `\t`)}}
}

// prose returns recorded text whole, on as many lines as it has.
func prose(s style, recorded string) text {
	return text{{s, strings.ReplaceAll(Safe(recorded), "\t", "    ")}}
}

// gist returns the start of recorded text on one line, with each run of white
// space made one space. It reads little more than the widest line can show.
func gist(s style, recorded string) text {
	const enough = 8 * maxWidth
	if len(recorded) > enough {
		recorded = strings.ToValidUTF8(recorded[:enough], "") + ellipsis
	}
	return text{{s, Safe(strings.Join(strings.Fields(recorded), " "))}}
}
