package markup

import (
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
)

// The Markdown parser's work is quadratic in deep nesting, in a long paragraph full
// of brackets, and in a wide table of short rows. This file bounds each.
const (
	// maxOpenBlocks bounds how deep quotes and lists nest; deeper markers stay text.
	maxOpenBlocks = 24
	// linkWork is how many steps of reading links a byte of text pays for.
	linkWork = 16
)

// shallow keeps a block that holds others from opening too deep.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxOpenBlocks {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// An allowance is the context of one parse, with the steps that it has left.
type allowance struct {
	parser.Context
	left int
	// brackets counts those of the block being read.
	brackets int
}

// rationed charges the parser of links for each bracket, at which it may go over
// all the block's lines and brackets, and stops it when the allowance is spent.
type rationed struct{ parser.InlineParser }

func (r rationed) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	a := pc.(*allowance)
	a.brackets++
	if a.left -= a.brackets + len(parent.(ast.BlockNode).Source()); a.left < 0 {
		return nil
	}
	return r.InlineParser.Parse(parent, block, pc)
}

func (r rationed) CloseBlock(parent ast.Node, block text.Reader, pc parser.Context) {
	pc.(*allowance).brackets = 0
	r.InlineParser.(parser.CloseBlocker).CloseBlock(parent, block, pc)
}

// hasSparseTable reports whether filling out short rows could give text more cells
// than it has bytes.
func hasSparseTable(text string) bool {
	cells, columns := 0, 0
	for line := range strings.Lines(text) {
		if strings.Trim(line, " \t\n") == "" {
			columns = 0
		} else if isTableRule(strings.TrimLeft(line, "> \t")) {
			columns = max(columns, strings.Count(line, "|")+1)
		}
		cells += columns
	}
	return cells > len(text)
}

// isTableRule reports whether a line is like the one below a table's header.
func isTableRule(line string) bool {
	return strings.Trim(line, "|-: \t\n") == "" && strings.Contains(line, "-")
}
