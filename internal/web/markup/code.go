package markup

import (
	"html/template"
	"path"
	"strconv"
	"strings"
)

// Code shows a file with numbered lines, coloured if its name tells its language.
// The numbers are no part of a selection.
func Code(name, text string) template.HTML {
	var w writer
	w.code(name, text, func(int) string { return `<span class="m-line">` })
	return w.html()
}

// A Passage is some lines of a file.
type Passage struct {
	Name, Text string
	// First is the number of Text's first line.
	First int
	// The lines numbered From to To are marked.
	From, To int
	Insets   []Inset
}

// HTML shows the passage as [Code] shows a file.
func (p Passage) HTML() template.HTML {
	w, text := withInsets(p.Text, p.Insets)
	w.code(p.Name, text, func(i int) string {
		class, n := "m-line", p.First+i
		if n >= p.From && n <= p.To {
			class += " m-marked"
		}
		return `<span class="` + class + `" data-n="` + strconv.Itoa(n) + `">`
	})
	return w.html()
}

// code writes a file's lines. open gives the start tag of each, counted from 0.
func (w *writer) code(name, text string, open func(line int) string) {
	name = path.Base(name)
	syntax := syntaxOf(name[strings.LastIndexByte(name, '.')+1:])
	w.pre("m-code", func() {
		line, inLine := 0, false
		for class, token := range syntax.tokens(text) {
			for part := range strings.Lines(token) {
				if !inLine {
					w.raw(open(line))
					line++
				}
				w.span(class, part)
				if inLine = !strings.HasSuffix(part, "\n"); !inLine {
					w.raw("</span>")
				}
			}
		}
		if inLine {
			w.raw("</span>")
		}
	})
}

// snippet writes a block of code in the language that a fence names.
func (w *writer) snippet(language, text string) {
	w.pre("m-snippet", func() {
		if language == "diff" || language == "patch" || language == "" && isPatch(text) {
			w.patch(text)
			return
		}
		for class, token := range syntaxOf(language).tokens(text) {
			w.span(class, token)
		}
	})
}
