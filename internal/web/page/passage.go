package page

import (
	"html/template"
	"path"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/citation"
)

// parseLines reads "3" or "3-5", and returns zeros for anything else.
func parseLines(lines string) (from, to int) {
	first, last, _ := strings.Cut(lines, "-")
	from, _ = strconv.Atoi(first)
	to, _ = strconv.Atoi(last)
	return max(from, 0), max(from, to, 0)
}

func isMarkdown(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

// file shows a workspace's file, with some of its lines marked. An artifact is
// rendered unless lines are asked for, and of a long file a stretch is shown.
func (c citer) file(f *openFile, name, text, lines string) {
	all := workspace.Lines(text)
	from, to := parseLines(lines)
	if len(all) == 0 {
		f.Content = block{Remark: "The file is empty."}
		return
	}
	if isMarkdown(name) && workspace.Within(name, workspace.Artifacts) && len(text) <= markup.Limit {
		if f.Views = []link{{"Formatted", c.address(name, "")}}; lines == "" {
			f.Views, f.Content = []link{{"Numbered lines", c.address(name, "all")}}, block{Body: c.render(name, text)}
			return
		}
	}
	if to > len(all) {
		f.Notice = "The file ends at line " + strconv.Itoa(len(all)) + ", before the cited lines do."
	}
	first, end := 0, len(all)
	if len(text) > markup.Limit {
		first, end = stretch(all, from)
		f.Size += ", of which lines " + strconv.Itoa(first+1) + " to " + strconv.Itoa(end) + " are shown"
	}
	if first > 0 {
		f.Views = append(f.Views, link{"First lines", c.address(name, "")})
	}
	if end < len(all) {
		f.Views = append(f.Views, link{"Later lines", c.address(name, strconv.Itoa(end+1))})
	}
	passage := markup.Passage{Name: name, Text: clip(strings.Join(all[first:end], "\n"), markup.Limit) + "\n", First: first + 1, From: from, To: to}
	if isMarkdown(name) {
		found := citationsIn(name, passage.Text)
		for i := range found {
			found[i].Line += first
		}
		passage.Insets = c.insets(passage.Text, found)
	}
	f.Content = block{Body: passage.HTML()}
}

// stretch returns the bounds of as many lines as a page shows, from a little before the one numbered from.
func stretch(lines []string, from int) (first, end int) {
	const lead = 20
	at := max(0, min(from, len(lines))-1)
	size := len(lines[at])
	for first = at; first > max(0, at-lead) && size+len(lines[first-1]) < markup.Limit/4; first-- {
		size += len(lines[first-1]) + 1
	}
	for end = at + 1; end < len(lines) && size+len(lines[end]) < markup.Limit; end++ {
		size += len(lines[end]) + 1
	}
	return first, end
}

// A quote is the lines that a citation names.
type quote struct {
	Target string
	Lines  template.HTML
	// Remark says what is not shown.
	Remark string
}

// quoteOf shows a citation's lines, of which the first is numbered c.From.
func quoteOf(c citation.Citation, lines []string) quote {
	const longest = 16 << 10
	q, text := quote{Target: targetOf(c)}, strings.Join(lines, "\n")
	if len(lines) == 0 {
		q.Remark = "There are no such lines."
		return q
	}
	if len(text) > longest {
		q.Remark = "The rest is left out."
	}
	q.Lines = markup.Passage{Name: c.Path, Text: clip(text, longest) + "\n", First: c.From}.HTML()
	return q
}
