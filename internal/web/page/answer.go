package page

import (
	"context"
	"html/template"
	"path"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/citation"
)

// A conclusion is what a run in a workspace came to.
type conclusion struct {
	Answer []block
	// OK, Unconfirmed and Broken count the citations of the answer and of the files that it wrote.
	OK, Unconfirmed, Broken int
	Read, Changed           []entry
	// MoreRead and MoreChanged count the files that the lists leave out.
	MoreRead, MoreChanged int
	// Review leads to the review page, if the run proposed a memory.
	Review   string
	FollowUp *askForm
}

// conclusion is nil unless the page's run worked in a workspace, and has ended.
func (s *scene) conclusion(ctx context.Context) (*conclusion, error) {
	m := s.fork.Metadata
	if m.Workspace == nil || m.Status == run.StatusRunning || m.Totals.Events == 0 {
		return nil, nil
	}
	last, err := s.fork.Events(ctx, m.Totals.Events, 1)
	if len(last) == 0 {
		return nil, err
	}
	var on side
	if s.base != nil {
		on = sideFork
	}
	p, w := s.panel(ctx, on, last[0]), m.Workspace
	c := &conclusion{MoreRead: max(0, len(w.Read)-maxChanges), MoreChanged: max(0, len(w.Changed)-maxChanges)}
	if m.Answer != "" {
		links := p.citer("")
		links.marked = true
		c.Answer = []block{p.cite(links, "", m.Answer)}
	}
	for _, check := range w.Citations {
		switch status := citation.Status(check.Status); {
		case status.Broken():
			c.Broken++
		case status == citation.OK:
			c.OK++
		default:
			c.Unconfirmed++
		}
	}
	file := func(name string) entry {
		if s.offline {
			return entry{Name: gist(name)}
		}
		return entry{Name: gist(name), Address: p.at.on(tabFiles, name).query()}
	}
	for _, name := range w.Read[:len(w.Read)-c.MoreRead] {
		c.Read = append(c.Read, file(name))
	}
	for _, change := range w.Changed[:len(w.Changed)-c.MoreChanged] {
		e := file(change.Path)
		e.Detail = gist(change.Status)
		c.Changed = append(c.Changed, e)
	}
	if s.offline || m.BaseRunID != "" { // a fork worked in a copy
		return c, nil
	}
	if known, ok := s.options.Workspaces.Of(ctx, m); ok {
		if slices.ContainsFunc(w.Changed, func(f run.FileChange) bool { return workspace.Within(f.Path, workspace.Candidates) }) {
			c.Review = reviewAddress(known)
		}
		if m.Status == run.StatusOK && m.Workflow == run.WorkflowWorkspace {
			c.FollowUp = s.askForm(known, &m)
		}
	}
	return c, nil
}

// written shows the Markdown that a workspace's writeFile was given, and is nil for any other call.
func (p *panel) written(t *run.ToolCall) *section {
	if p.view.Metadata.Workspace == nil || t.Name != "writeFile" {
		return nil
	}
	name, content := path.Clean(gjson.GetBytes(t.Arguments, "path").Str), gjson.GetBytes(t.Arguments, "content").Str
	if content == "" || !isMarkdown(name) {
		return nil
	}
	return &section{Key: "written", Title: "Content", Note: gist(name), Blocks: []block{p.cite(p.citer(name), name, content)}}
}

// origin returns the links to a run's workspace and to the run that it continues. Either may be nil, or have no address.
func (s *scene) origin(ctx context.Context) (place, continues *link) {
	w := s.fork.Metadata.Workspace
	if w == nil {
		return nil, nil
	}
	if place = (&link{Text: gist(w.Name)}); w.Continues != "" {
		continues = &link{Text: gist(w.Continues)}
	}
	if s.offline {
		return place, continues
	}
	if known, ok := s.options.Workspaces.Of(ctx, s.fork.Metadata); ok {
		place.Address = workspaceAddress(known)
	}
	if continues != nil {
		continues.Address = runAddress(w.Continues)
	}
	return place, continues
}

// citer leads the citations of a file, or of a reply if name is empty, to the event's snapshot.
func (p *panel) citer(name string) (c citer) {
	c.anyLine = workspace.Within(name, workspace.Memory)
	if !p.offline {
		c.address = func(file, lines string) string {
			at := p.at.on(tabFiles, file)
			at.lines = lines
			return at.query()
		}
	}
	for _, check := range p.view.Metadata.Workspace.Citations {
		if check.File == name {
			c.checks = append(c.checks, check)
		}
	}
	return c
}

// cite renders a text of a workspace run. An offline file has no folder to lead to, so it quotes the lines.
func (p *panel) cite(c citer, name, text string) block {
	b := p.text(text, func(text string) template.HTML { return c.render(name, text) })
	if p.offline && len(text) <= markup.Limit {
		b.Quotes = p.quotes(citationsIn(name, text))
	}
	return b
}

func (p *panel) quotes(found []citation.Citation) (quotes []quote) {
	files, seen := map[string][]string{}, map[string]bool{}
	for _, c := range found {
		if c.From <= 0 || seen[targetOf(c)] {
			continue
		}
		lines, read := files[c.Path]
		if !read {
			lines = p.linesOf(c.Path)
		}
		files[c.Path], seen[targetOf(c)] = lines, true
		from := min(c.From-1, len(lines))
		quotes = append(quotes, quoteOf(c, lines[from:max(from, min(c.To, len(lines)))]))
	}
	return quotes
}

// citableLines returns a file's lines at the event. One that cannot be read, or
// that the run's tools could not see, has none.
func (p *panel) citableLines(ctx context.Context, name string) []string {
	read := p.view.Metadata.Workspace.Read
	if workspace.Within(name, workspace.Memory) && !slices.Contains(read, name) {
		return nil // it may be above the run's sensitivity, and an export is made to be passed on
	}
	data, _ := p.fileContent(ctx, name)
	text, _ := workspace.Text(data)
	return workspace.Lines(text)
}
