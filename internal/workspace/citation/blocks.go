package citation

import (
	"regexp"
	"strings"
	"sync"
)

type blockKind int

const (
	paragraph blockKind = iota
	item
	row
	heading
)

// A block is a part of a Markdown text that no claim or code span runs out of.
type block struct {
	kind       blockKind
	start, end int  // offsets in the text, less a list's or heading's marker
	listsFiles bool // it is in a list of sources
	quoted     bool // it is in a block quotation
	apart      bool // a blank line, a rule or code stands before it
	indent     int
	footnote   string // the mark of the footnote that it is, as in "[^1]"
}

type blockPatterns struct{ item, heading, rule, sources *regexp.Regexp }

var blockSyntax = sync.OnceValue(func() blockPatterns {
	return blockPatterns{
		item:    regexp.MustCompile(`^(?:[-*+•]|\(?\d{1,3}[.)]|` + footnoteMark + `:?)\s+(?:\[[ xX]\]\s+)?`),
		heading: regexp.MustCompile(`^#{1,6}\s+(?:\d+(?:\.\d+)*[.)]\s+)?`),
		rule:    regexp.MustCompile(`^(?:-{3,}|={3,}|\*{3,}|_{3,})\s*$`),
		sources: regexp.MustCompile(`(?i)^[*_]*(?:list of |key |cited )?(?:sources?|references|citations|bibliography|files)` +
			`(?: (?:used|cited|consulted|read|reviewed|checked|list|files|documents|(?:and|&) \w+))?[*_]*\s*(?::|$)`),
	}
})

// blocks cuts text into its paragraphs, list items, table rows and headings,
// and leaves out fenced code.
func blocks(text string) []block {
	var (
		syntax       = blockSyntax()
		all          []block
		fence        string
		open         bool // the last block may go on
		underHeading bool // a heading has announced sources, up to the next one
		underLabel   bool // a line has, up to the next paragraph
		end          int
	)
	for line := range strings.Lines(text) {
		end += len(line)
		margin := line[:len(line)-len(strings.TrimLeft(line, " \t>\ufeff"))]
		line = line[len(margin):]
		marker := syntax.item.FindString(line)
		content := strings.TrimSpace(line[len(marker):])
		b := block{start: end - len(line) + len(marker), end: end, quoted: strings.Contains(margin, ">"), indent: len(margin)}
		b.apart = len(all) == 0 || all[len(all)-1].end < end-len(line)-len(margin)
		switch {
		case fence != "":
			if strings.HasPrefix(line, fence) && strings.Trim(content, fence[:1]) == "" {
				fence = ""
			}
			continue
		case opensFence(content) != "":
			fence, open = opensFence(content), false
			continue
		case content == "" || syntax.rule.MatchString(line):
			open = false
			continue
		case marker != "":
			if b.kind = item; marker[0] == '[' {
				b.footnote = marker[:strings.IndexByte(marker, ']')+1]
			}
		case line[0] == '|':
			b.kind = row
		case syntax.heading.MatchString(line):
			b.kind, b.start = heading, b.start+len(syntax.heading.FindString(line))
			underHeading, underLabel = syntax.sources.MatchString(text[b.start:end]), false
		case syntax.sources.MatchString(content):
			underLabel = true
		case open:
			going := &all[len(all)-1]
			going.end, going.quoted = end, going.quoted && (b.quoted || !isWordy(firstRune(line)))
			continue
		default:
			underLabel = false
		}
		b.listsFiles = underHeading || underLabel
		open = b.kind == paragraph || b.kind == item
		if b.kind == paragraph && underLabel && strings.Contains(content, "[") {
			open, underLabel = false, false // the label's own line was the whole list
		}
		all = append(all, b)
	}
	return all
}

// opensFence returns the backticks or tildes with which line opens fenced code, if it does.
func opensFence(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if line[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return line[:len(line)-len(info)]
}

// codeSpans maps the offset of each run of backticks to the end of the code
// span that it would open, or to its own end if nothing closes it.
func codeSpans(text string) map[int]int {
	ends, last := map[int]int{}, map[int]int{}
	for i := 0; i < len(text); i++ {
		if text[i] != '`' {
			continue
		}
		length := len(text[i:]) - len(strings.TrimLeft(text[i:], "`"))
		if opener, ok := last[length]; ok {
			ends[opener] = i + length
		}
		ends[i], last[length] = i+length, i
		i += length - 1
	}
	return ends
}
