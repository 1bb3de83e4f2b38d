package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/workspace"
)

func (b *Box) skill(_ context.Context, a arguments) (string, error) {
	text, err := b.config.Skills.Read(a.text["name"], a.text["file"])
	from := max(a.number["from"], 1)
	if err != nil || from == 1 && len(text) <= maxOutput {
		return text, err
	}
	var lines []string // one too long for a result counts as several
	for _, line := range workspace.Lines(text) {
		for len(line) > maxOutput {
			piece := head(line, maxOutput)
			lines, line = append(lines, piece), line[len(piece):]
		}
		lines = append(lines, line)
	}
	if from > len(lines) {
		return "", fmt.Errorf("the text has %s, so it has no line %d", units.Count(len(lines), "line"), from)
	}
	var out strings.Builder
	for i, line := range lines[from-1:] {
		if out.Len()+len(line) > maxOutput {
			out.WriteString(note("cut; for the rest, call skill again with from %d", from+i))
			break
		}
		out.WriteString(line + "\n")
	}
	return finish(out.String()), nil
}
