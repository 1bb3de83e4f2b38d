package wire

import "github.com/tidwall/gjson"

// NewText calls visit with each string in the messages and fields of the
// request that no earlier call for a Body of the same Scanner has visited.
func (b *Body) NewText(visit func(string)) {
	w := walker{mask: &Mask{}, leaf: func(_ []string, kind gjson.Type, text string) {
		if kind == gjson.String {
			visit(text)
		}
	}}
	once := func(item *Item) {
		if !item.visited {
			item.visited = true
			w.document(nil, item.raw)
		}
	}
	for _, f := range b.fields {
		once(b.field(f))
	}
	for _, item := range b.Items {
		once(item)
	}
}
