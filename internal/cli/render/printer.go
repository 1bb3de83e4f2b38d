// Package render writes runs, events and comparisons for a person to read: in
// colour and fitted to the width on a terminal, and plain when piped.
//
// Whatever was recorded passes through [Safe], so it cannot act on the terminal.
// Colour never carries a meaning alone. The terminal is never queried, and only
// its own palette is used, so the output suits light and dark themes alike.
package render

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/term"
)

const (
	// pipedWidth is the width of output that goes to no terminal.
	pipedWidth = 200
	// usualWidth is assumed of a terminal that does not tell its own.
	usualWidth = 80
	// Narrower or wider terminals are treated as these.
	minWidth, maxWidth = 40, 1000
)

// A Printer writes to one destination. Each method has written all of its output
// when it returns. A Printer is not safe for concurrent use.
type Printer struct {
	w      io.Writer
	colour bool
	width  int
	// fitted is set if width is that of a screen, not the default of a pipe.
	fitted  bool
	pending bytes.Buffer
	err     error
}

// New returns a Printer for w under the given environment, in the form of
// os.Environ. It uses colour on a terminal unless TERM is dumb, and anywhere if
// CLICOLOR_FORCE is set; NO_COLOR overrules both. COLUMNS overrules the width.
func New(w io.Writer, env []string) *Printer {
	get := func(name string) (value string) {
		for _, entry := range env {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v
			}
		}
		return value
	}
	p := &Printer{w: w, width: pipedWidth}
	if f, ok := w.(interface{ Fd() uintptr }); ok && term.IsTerminal(int(f.Fd())) {
		p.colour = get("TERM") != "dumb" && enableEscapes(f.Fd())
		p.width, p.fitted = usualWidth, true
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			p.width = width
		}
	}
	if columns, err := strconv.Atoi(get("COLUMNS")); err == nil && columns > 0 {
		p.width, p.fitted = columns, true
	}
	p.width = min(max(p.width, minWidth), maxWidth)
	if force := get("CLICOLOR_FORCE"); force != "" && force != "0" {
		p.colour = true
	}
	if get("NO_COLOR") != "" {
		p.colour = false
	}
	return p
}

// Err returns the first error that writing met. Nothing is written after it.
func (p *Printer) Err() error { return p.err }

// A Tone says how a message is meant.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Good
	Warn
	Bad
	Faint
)

func (t Tone) style() style {
	switch t {
	case Good:
		return green
	case Warn:
		return yellow
	case Bad:
		return red
	case Faint:
		return faint
	default:
		return normal
	}
}

// Line writes a message and a newline. It is neither clipped nor wrapped, so a
// command in it can be copied.
func (p *Printer) Line(tone Tone, format string, args ...any) {
	defer p.flush()
	for line := range strings.SplitSeq(Safe(fmt.Sprintf(format, args...)), "\n") {
		p.print(text{{tone.style(), line}})
	}
}

// print writes texts as one line.
func (p *Printer) print(texts ...text) {
	line := join(texts...).trimRight()
	for i := 0; i < len(line); {
		s := line[i].style
		styled := p.colour && s != normal
		if styled {
			p.pending.WriteString("\x1b[" + string(s) + "m")
		}
		for ; i < len(line) && line[i].style == s; i++ {
			p.pending.WriteString(line[i].s)
		}
		if styled {
			p.pending.WriteString("\x1b[m")
		}
	}
	p.pending.WriteByte('\n')
	if p.pending.Len() > 32<<10 {
		p.flush()
	}
}

func (p *Printer) flush() {
	if p.err == nil {
		_, p.err = p.pending.WriteTo(p.w)
	}
	p.pending.Reset()
}

// printClipped writes texts as one line that fits the width.
func (p *Printer) printClipped(texts ...text) { p.print(join(texts...).clip(p.width)) }

// printHanging writes lead, and beside it lines that start in one column.
func (p *Printer) printHanging(lead text, lines []text) {
	if len(lines) == 0 {
		p.print(lead)
	}
	below := spaces(lead.width())
	for _, line := range lines {
		p.print(lead, line)
		lead = below
	}
}

// printWhole writes all of body beside lead. Only a screen has its lines wrapped.
func (p *Printer) printWhole(lead, body text) {
	if p.fitted {
		p.printHanging(lead, body.wrap(p.width-lead.width()))
	} else {
		p.printHanging(lead, body.lines())
	}
}

// printRule writes a heading drawn out to the width.
func (p *Printer) printRule(s style, title string) {
	heading := text{{faint, "── "}, {s, title}, {normal, " "}}
	p.printClipped(heading, text{{faint, strings.Repeat("─", max(min(p.width, 100)-heading.width(), 0))}})
}
