package markup

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
)

// maxProseDepth bounds how deep elements nest.
const maxProseDepth = 64

// A prose writes parsed Markdown.
type prose struct {
	writer
	source  []byte
	depth   int
	tooDeep bool
	// topLevel is set in a paragraph whose indentation is its own, and not a list's.
	topLevel bool
}

func (p *prose) element(open string, n ast.Node, end string) {
	if p.depth == maxProseDepth {
		p.tooDeep = true
		return
	}
	p.depth++
	p.raw(open)
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		p.node(child)
	}
	p.raw(end)
	p.depth--
}

func (p *prose) node(n ast.Node) {
	switch n := n.(type) {
	case *ast.Paragraph:
		p.paragraph(n)
	case *ast.Heading:
		p.element(`<p class="m-h m-h`+strconv.Itoa(n.Level)+`">`, n, "</p>")
	case *ast.ThematicBreak:
		p.raw("<hr>")
	case *ast.Blockquote:
		p.element("<blockquote>", n, "</blockquote>")
	case *ast.List:
		if n.IsOrdered() {
			p.element("<ol>", n, "</ol>")
		} else {
			p.element("<ul>", n, "</ul>")
		}
	case *ast.ListItem:
		p.item(n)
	case *ast.CodeBlock:
		language, _ := n.Language(p.source)
		p.raw(`<div class="m-fence">`)
		p.span("m-info", n.Info.Str(p.source))
		p.snippet(language, n.Value.Str(p.source))
		p.raw("</div>")
	case *ast.HTMLBlock:
		p.raw(`<p class="m-tag">`)
		p.text(n.Value.Str(p.source))
		p.raw("</p>")

	case *gfm.Table:
		p.element(`<div class="m-table" tabindex="0" role="group" aria-label="Table"><table>`, n, "</table></div>")
	case *gfm.TableHeader:
		p.element("<thead><tr>", n, "</tr></thead>")
	case *gfm.TableBody:
		p.element("<tbody>", n, "</tbody>")
	case *gfm.TableRow:
		p.element("<tr>", n, "</tr>")
	case *gfm.TableCell:
		p.cell(n)

	case *ast.Text:
		p.words(n)
	case *ast.CodeSpan:
		p.raw("<code>")
		p.text(n.Value.Value(p.source))
		p.raw("</code>")
	case *ast.Emphasis:
		p.element("<em>", n, "</em>")
	case *ast.Strong:
		p.element("<strong>", n, "</strong>")
	case *gfm.Strikethrough:
		p.element("<s>", n, "</s>")
	case *ast.RawHTML:
		p.span("m-tag", n.Value.Str(p.source))
	case *ast.Link:
		p.link(n)
	case *ast.AutoLink:
		p.anchor(n.Destination.Str(p.source), func(bool) { p.text(n.Text.Str(p.source)) })
	case *ast.Image:
		p.imageAt(n.Destination.Str(p.source), "")
		if n.HasChildren() {
			p.element(` <span class="m-target">`, n, "</span>")
		}
		p.title(n.Title.Str(p.source))
	default:
		p.element("", n, "")
	}
}

func (p *prose) paragraph(n *ast.Paragraph) {
	p.raw("<p>")
	if status, ok := extension.TaskStatusOf(n.Parent()); ok && n.PreviousSibling() == nil {
		if status == extension.TaskStatusCompleted {
			p.raw(`<span class="m-box" role="img" aria-label="Done">☑</span> `)
		} else {
			p.raw(`<span class="m-box" role="img" aria-label="Not done">☐</span> `)
		}
	}
	p.topLevel = n.Parent().Kind() == ast.KindDocument
	p.element("", n, "</p>")
	p.topLevel = false
}

// words writes text, and the line break after it with the next line's indentation.
func (p *prose) words(n *ast.Text) {
	p.text(n.Value.Str(p.source))
	if !n.SoftLineBreak() && !n.HardLineBreak() {
		return
	}
	end, next, _ := bytes.Cut(p.source[n.Value.Index().Stop:], []byte("\n"))
	if n.HardLineBreak() && bytes.HasSuffix(end, []byte(`\`)) {
		p.text(string(end))
	}
	p.raw("<br>")
	if p.topLevel {
		p.text(string(next[:len(next)-len(bytes.TrimLeft(next, " \t"))]))
	}
}

// item writes a list's item under the number that it was given.
func (p *prose) item(n *ast.ListItem) {
	marker := bytes.TrimLeft(p.source[max(n.Pos(), 0):], " \t")
	switch digits := marker[:len(marker)-len(bytes.TrimLeft(marker, "0123456789"))]; {
	case len(digits) > 0:
		p.element(`<li value="`+string(digits)+`">`, n, "</li>")
	case extension.IsTask(n):
		p.element(`<li class="m-task">`, n, "</li>")
	default:
		p.element("<li>", n, "</li>")
	}
}

func (p *prose) cell(n *gfm.TableCell) {
	tag, class := "td", ""
	if n.Parent().Kind() == gfm.KindTableHeader && n.HasChildren() {
		tag = "th"
	}
	switch n.Alignment {
	case gfm.AlignRight:
		class = ` class="m-right"`
	case gfm.AlignCenter:
		class = ` class="m-center"`
	}
	p.element("<"+tag+class+">", n, "")
	// The parser drops the cells for which the header has no column.
	if source := n.Source(); n.NextSibling() == nil && len(source) > 0 {
		rest, _, _ := bytes.Cut(p.source[source[0].Stop:], []byte("\n"))
		if rest = bytes.TrimRight(rest, "| \t"); len(rest) > 0 {
			p.text(string(rest))
		}
	}
	p.raw("</", tag, ">")
}

func (p *prose) link(n *ast.Link) {
	target := n.Destination.Value(p.source)
	p.anchor(target, func(linked bool) {
		p.element("", n, "")
		if blank := !hasWords(n, p.source); blank || !linked {
			p.span("m-target", " ("+n.Destination.Str(p.source)+")")
		}
	})
	p.title(n.Title.Str(p.source))
}

// hasWords reports whether a link has a label to click on.
func hasWords(n *ast.Link, source []byte) bool {
	only, isText := n.FirstChild().(*ast.Text)
	return n.HasChildren() && (!isText || only.NextSibling() != nil || strings.TrimSpace(only.Value.Str(source)) != "")
}

// anchor writes a label, within a link if the target is safe to follow.
func (p *prose) anchor(target string, label func(linked bool)) {
	if p.inLink || !isSafeURL(target) {
		label(false)
		return
	}
	p.raw("<a")
	p.attribute("href", target)
	p.attribute("title", target)
	p.raw(` rel="noopener noreferrer nofollow">`)
	p.inLink = true
	label(true)
	p.inLink = false
	p.raw("</a>")
}

func (p *prose) title(title string) {
	if title != "" {
		p.span("m-target", " “"+title+"”")
	}
}

func isSafeURL(target string) bool {
	u, err := url.Parse(target)
	return err == nil && ((u.Scheme == "http" || u.Scheme == "https") && u.Host != "" || u.Scheme == "mailto")
}
