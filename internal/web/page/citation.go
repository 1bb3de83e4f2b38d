package page

import (
	"cmp"
	"html/template"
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
