package tools

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds on what a model is told, in bytes.
const (
	maxOutput = 24 << 10 // of a result, not counting the note on how to get the rest
	maxNote   = 1 << 10
	maxError  = 4 << 10
)

// maxNotes bounds the notes of one kind in a result.
const maxNotes = 10

const (
	// notePrefix starts each line of a result that is not a line of a file.
	notePrefix = "[note: "
	// ellipsis stands where a line was cut.
	ellipsis = "…"
)

// note returns a note as one line, with its line end.
func note(format string, a ...any) string {
	return notePrefix + clip(strings.Join(strings.Fields(fmt.Sprintf(format, a...)), " "), maxNote) + "]\n"
}

// notes returns a note for each of the first texts, and one that counts the rest.
func notes(texts []string, rest string) string {
	var out strings.Builder
	for _, text := range texts[:min(len(texts), maxNotes)] {
		out.WriteString(note("%s", text))
	}
	if len(texts) > maxNotes {
		out.WriteString(note("and %d more %s", len(texts)-maxNotes, rest))
	}
	return out.String()
}

// head returns the whole characters in the first n bytes of text.
func head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return head(text, n) + ellipsis
}

// display returns a path as it is shown: quoted if it could pass for more than one line.
func display(path string) string {
	if strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return strconv.Quote(path)
	}
	return path
}

// finish drops a result's last line end.
func finish(text string) string { return strings.TrimSuffix(text, "\n") }
