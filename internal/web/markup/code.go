package markup

import (
	"html/template"
	"path"
	"strings"
)

// Code shows a file with numbered lines, coloured if its name tells its language.
// The numbers are no part of a selection.
func Code(name, text string) template.HTML {
	name = path.Base(name)
	syntax := syntaxOf(name[strings.LastIndexByte(name, '.')+1:])
	var w writer
	w.pre("m-code", func() {
		inLine := false
		for class, token := range syntax.tokens(text) {
			for part := range strings.Lines(token) {
				if !inLine {
					w.raw(`<span class="m-line">`)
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
	return w.html()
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
