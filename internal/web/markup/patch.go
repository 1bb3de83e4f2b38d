package markup

import "strings"

// isPatch reports whether text is a unified diff, or a patch for OpenAI's
// apply_patch tool. Prose that quotes one in a fence is not.
func isPatch(text string) bool {
	previous := ""
	for line := range strings.Lines(text) {
		switch {
		case strings.HasPrefix(line, "```"):
			return false
		case strings.HasPrefix(line, "diff --git "), strings.HasPrefix(line, "@@ -"),
			strings.HasSuffix(strings.TrimSpace(line), "*** Begin Patch"),
			strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "):
			return true
		}
		previous = line
	}
	return false
}

// patch writes a patch with its lines coloured.
func (w *writer) patch(text string) {
	for rest, previous := text, ""; rest != ""; {
		line := firstLine(rest)
		rest = rest[len(line):]
		class := ""
		switch {
		case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "*** "),
			strings.HasPrefix(line, "--- ") && strings.HasPrefix(rest, "+++ "),
			strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "):
			class = "m-file"
		case strings.HasPrefix(line, "@@"):
			class = "m-hunk"
		case line[0] == '+':
			class = "m-plus"
		case line[0] == '-':
			class = "m-minus"
		}
		w.span(class, line)
		previous = line
	}
}

// firstLine returns text up to and including its first newline, or all of it.
func firstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}
