package investigator

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The bounds on what a tool returns, which keep one result from filling a
// model's context. A result that meets one says so.
const (
	defaultPulls = 20
	// maxItems bounds pull requests, commits, and each of the three kinds of comment.
	maxItems = 300
	// maxFiles bounds the files listed for a diff that GitHub will not return whole.
	maxFiles = 1000
	// maxOutput bounds, in bytes, a diff or a list.
	maxOutput = 100_000
	// maxSummary bounds a description or a commit's message, and maxComment a comment.
	maxSummary = 1000
	maxComment = 4000
	// maxNames bounds the list of the files that a result leaves out.
	maxNames = 8000
)

const fileHeading = "diff --git "

// clip cuts text to limit bytes, and then says how much is missing.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:limit], "")
	return fmt.Sprintf("%s [cut: %d more bytes]", kept, len(text)-len(kept))
}

// clipDiff cuts a long diff at the end of a line, and names the files that follow.
func clipDiff(diff string) string {
	if len(diff) <= maxOutput {
		return diff
	}
	end := strings.LastIndexByte(diff[:maxOutput], '\n') + 1
	var files []string
	for line := range strings.Lines(diff[end:]) {
		if strings.HasPrefix(line, fileHeading) {
			files = append(files, strings.TrimSpace(line[strings.LastIndex(line, " b/")+1:]))
		}
	}
	note := fmt.Sprintf("[The diff is cut here: %d more bytes are not shown.", len(diff)-end)
	if len(files) > 0 {
		note += fmt.Sprintf(" Files left out (%d): %s", len(files), clip(strings.Join(files, ", "), maxNames))
	}
	return diff[:end] + note + "]\n"
}

// fitted returns as much of l as fits in maxOutput, never as nil.
func (l listing[T]) fitted() listing[T] {
	size := 0
	for i, item := range l.items {
		data, _ := json.Marshal(item) // what cannot be encoded fails when the result is
		if size += len(data) + 1; size > maxOutput {
			return listing[T]{l.items[:i], true}
		}
	}
	if l.items == nil {
		l.items = []T{}
	}
	return l
}
