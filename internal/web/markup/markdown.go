package markup

import (
	"bytes"
	"html/template"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// Markdown shows GitHub Flavored Markdown as a debugger should. Line breaks,
// backslashes, entities, list numbers, link definitions, HTML and a prompt's XML
// tags stay as they were written. Text that would take long to parse is [Plain].
func Markdown(source string) template.HTML { return MarkdownWith(source, nil) }

// MarkdownWith is [Markdown] with insets, which [Plain] text goes without.
func MarkdownWith(source string, insets []Inset) template.HTML {
	w, visible := withInsets(source, insets)
	if hasSparseTable(visible) {
		return Plain(source)
	}
	p := prose{writer: w, source: []byte(strings.TrimSuffix(visible, "\n") + "\n")} // the parser can lose a last byte without it
	work := &allowance{Context: parser.NewContext(), left: linkWork * max(len(visible), Limit/8)}
	document := markdownParser().Parse(p.source, parser.WithContext(work))
	if work.left < 0 {
		return Plain(source)
	}
	if p.element(`<div class="m-md">`, document, "</div>"); p.tooDeep {
		return Plain(source)
	}
	return p.html()
}

// markdownParser is CommonMark's parser less HTML blocks, in which Markdown would
// not be read, and less link definitions, which would not be shown.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized[parser.BlockParser](shallow{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized[parser.BlockParser](shallow{parser.NewBlockquoteParser()}, 800),
			util.Prioritized[parser.BlockParser](tagLine{}, 900),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized[parser.InlineParser](rationed{parser.NewLinkParser()}, 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewRawHTMLParser(), 400),
			util.Prioritized[parser.InlineParser](underscores{}, 450),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithExtensions(extension.NewGFMParser()),
	)
})

// tagLine makes a block of a line that is one tag, such as </thinking>, which
// would otherwise be taken into the list, quote or table above it.
type tagLine struct{}

func (tagLine) Trigger() []byte { return []byte{'<'} }

func (tagLine) Open(_ ast.Node, r text.Reader, _ parser.Context) (ast.Node, parser.State) {
	line, _ := r.PeekLine()
	tag := bytes.TrimSpace(line)
	if len(tag) < 3 || !isLetter(tag[1]) && tag[1] != '/' || bytes.IndexByte(tag, '>') != len(tag)-1 ||
		bytes.ContainsRune(tag, '@') || isSafeURL(string(tag[1:len(tag)-1])) {
		return nil, parser.NoChildren
	}
	block := ast.NewHTMLBlock(ast.HTMLBlockKind7)
	block.Value = text.NewLinesFromString(strings.TrimSuffix(string(line), "\n"))
	r.AdvanceToEOL()
	return block, parser.NoChildren
}

func (tagLine) Continue(ast.Node, text.Reader, parser.Context) parser.State { return parser.Close }
func (tagLine) Close(ast.Node, text.Reader, parser.Context)                 {}
func (tagLine) CanInterruptParagraph() bool                                 { return true }
func (tagLine) CanAcceptIndentedLine() bool                                 { return false }

// underscores keeps a run of them as text: an agent means __init__.py far more
// often than bold.
type underscores struct{}

func (underscores) Trigger() []byte { return []byte{'_'} }

func (underscores) Parse(_ ast.Node, r text.Reader, _ parser.Context) ast.Node {
	line, at := r.PeekLine()
	n := len(line) - len(bytes.TrimLeft(line, "_"))
	if n < 2 {
		return nil
	}
	r.Advance(n)
	return ast.NewText(text.NewSingleLineValueFromIndex(text.NewIndex(at.Start, at.Start+n), text.IdentityDecoder))
}
