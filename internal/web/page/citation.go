package page

import (
	"cmp"
	"html/template"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/citation"
)

// maxCitations bounds those of one text that become links. The rest stay text.
const maxCitations = 1000

// A citer makes links of the citations in one text.
type citer struct {
	// address leads to some lines of a file. It is nil in an offline file.
	address func(path, lines string) string
	// checks are what is known of this text's citations.
	checks []run.CitationCheck
	// marked is set if the text itself tells of those that are not ok.
	marked bool
	// anyLine is set if the checks' lines are not those of the text, as for a memory, which is stored with more fields.
	anyLine bool
}

// A cited is a citation as a page shows it.
type cited struct {
	Text, Address string
	// Target names the cited lines.
	Target string
	// Verdict is "ok", "unconfirmed", "broken", or empty if there was no check.
	Verdict, Reason string
	// Quiet leaves the reason to the tooltip.
	Quiet bool
}

func verdictOf(status citation.Status) string {
	if status.Broken() {
		return "broken"
	}
	return string(status)
}

// citationsIn returns those of a file, or of an answer if name is empty.
func citationsIn(name, text string) []citation.Citation {
	found := citation.Parse(text)
	if workspace.Within(name, workspace.Memory) {
		found = append(found, listedCitations(text)...)
		slices.SortStableFunc(found, func(a, b citation.Citation) int { return cmp.Compare(a.Start, b.Start) })
	}
	return found[:min(len(found), maxCitations)]
}

// listedCitations returns those that a memory's front matter lists, with no brackets.
func listedCitations(text string) (found []citation.Citation) {
	number, end, listing := 0, 0, false
	for line := range strings.Lines(text) {
		number, end = number+1, end+len(line)
		items := strings.TrimSpace(line)
		if line[0] != ' ' && !strings.HasPrefix(items, "- ") {
			items, listing = strings.CutPrefix(items, "citations:")
		}
		if items = strings.Trim(strings.ReplaceAll(items, `"`, ""), "-[]' "); !listing || items == "" {
			continue
		}
		for _, c := range citation.ParseTargets(items) {
			if c.Line, c.Start, c.End = number, end-len(line), end; c.From > 0 && strings.Contains(line, c.Target) {
				found = append(found, c)
			}
		}
	}
	return found
}

// insets returns a link for each of a text's citations: on its target, or on the
// whole bracket if that does not spell its targets out.
func (c citer) insets(text string, found []citation.Citation) (insets []markup.Inset) {
	keyOf := func(line int, target string) run.CitationCheck {
		if c.anyLine {
			line = 0
		}
		return run.CitationCheck{Line: line, Target: target}
	}
	checks := map[run.CitationCheck][]run.CitationCheck{}
	for _, check := range c.checks {
		key := keyOf(check.Line, check.Target)
		checks[key] = append(checks[key], check)
	}
	done := 0
	for _, one := range found {
		shown := cited{Target: targetOf(one), Quiet: c.marked}
		if key := keyOf(one.Line, one.Target); len(checks[key]) > 0 {
			check := checks[key][0]
			shown.Verdict, shown.Reason, checks[key] = verdictOf(citation.Status(check.Status)), sentence(check.Reason), checks[key][1:]
		}
		if c.address != nil && one.Path != "" {
			shown.Address = c.address(one.Path, linesOf(one))
		}
		from, to := min(max(done, one.Start), one.End), one.End
		if i := strings.Index(text[from:to], one.Target); i >= 0 && one.Target != "" {
			from, to = from+i, from+i+len(one.Target)
		}
		shown.Text, done = text[from:to], to
		var html strings.Builder
		if templates().ExecuteTemplate(&html, "citation", shown) == nil {
			insets = append(insets, markup.Inset{Start: from, End: to, HTML: template.HTML(html.String())})
		}
	}
	return insets
}

// render shows a Markdown file, or an answer if name is empty. A memory is mostly front matter, so it keeps its lines.
func (c citer) render(name, text string) template.HTML {
	insets := c.insets(text, citationsIn(name, text))
	if workspace.Within(name, workspace.Memory) {
		return markup.Passage{Name: name, Text: text, First: 1, Insets: insets}.HTML()
	}
	return markup.MarkdownWith(text, insets)
}

func linesOf(c citation.Citation) string {
	switch {
	case c.From <= 0:
		return ""
	case c.To <= c.From:
		return strconv.Itoa(c.From)
	}
	return strconv.Itoa(c.From) + "-" + strconv.Itoa(c.To)
}

func targetOf(c citation.Citation) string { return c.Path + prefixed(":", linesOf(c)) }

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
	const lead = 20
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
		first = max(0, min(from, len(all))-1)
		for size := 0; first > 0 && from-first <= lead && size+len(all[first-1]) < markup.Limit/4; first-- {
			size += len(all[first-1])
		}
		size := len(all[first])
		for end = first + 1; end < len(all) && size+len(all[end]) < markup.Limit; end++ {
			size += len(all[end]) + 1
		}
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
