// Package markup turns recorded text into HTML.
//
// The text is untrusted. What comes out is inert without any help from a
// Content-Security-Policy: it has no script, style, id, name, form control or
// heading element, loads nothing, and links only to http, https and mailto
// addresses. Nothing is silently left out, since a reader may be looking for
// the very thing that a browser would hide. An [Inset] is the caller's to answer for.
//
// Time and output are linear in the input. The classes start with "m-", and
// markup.css in package page styles them.
package markup

import (
	"html"
	"html/template"
	"strings"
)

// Limit is the most text, in bytes, that a caller should pass at once: a browser
// lays out that much without a pause. [Lines], [Image] and [Picture] have
// bounds of their own.
const Limit = 128 << 10

// Plain shows text as it is, in a block that wraps.
func Plain(text string) template.HTML {
	var w writer
	w.pre("m-plain", func() { w.text(text) })
	return w.html()
}

// A writer builds HTML. Recorded text enters only through text, span and attribute.
type writer struct {
	out      strings.Builder
	standIns []standIn
	// inLink is set where no further link may stand.
	inLink bool
}

func (w *writer) html() template.HTML { return template.HTML(w.out.String()) }

// raw writes the package's own markup.
func (w *writer) raw(markup ...string) {
	for _, m := range markup {
		w.out.WriteString(m)
	}
}

func (w *writer) text(s string) {
	if w.standIns != nil {
		w.fenced(s)
		return
	}
	w.out.WriteString(html.EscapeString(Visible(s)))
}

// span writes text in a class, or bare if class is empty.
func (w *writer) span(class, s string) {
	if class == "" || s == "" {
		w.text(s)
		return
	}
	w.raw(`<span class="`, class, `">`)
	w.text(s)
	w.raw("</span>")
}

func (w *writer) attribute(name, value string) {
	w.raw(" ", name, `="`)
	defer func(was bool) { w.inLink = was }(w.inLink)
	w.inLink = true
	w.text(value)
	w.raw(`"`)
}

func (w *writer) pre(class string, content func()) {
	w.raw(`<pre class="`, class, "\">\n") // HTML drops one newline here, which must not be the text's
	content()
	w.raw("</pre>")
}
