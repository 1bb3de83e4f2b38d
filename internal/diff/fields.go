package diff

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/retake/retake/internal/wire"
)

// A FieldChange is one named text that differs. If only one side has the field,
// Spans is a single Delete or Insert, whose text may be empty.
type FieldChange struct {
	Field string `json:"field"`
	Spans []Span `json:"spans"`
}

// fieldContext is how many equal characters Fields keeps beside a change.
const fieldContext = 60

// Fields compares two flattened requests and returns the leaves that changed,
// came or went, with long equal stretches folded. The items of a list are aligned
// by content, so an inserted message is reported alone. A leaf is named by its
// path in after, or in before if it went.
func Fields(before, after []wire.Field) []FieldChange {
	return compareLeaves([]FieldChange{}, leaves(before), leaves(after))
}

// A leaf is a field on its way down the lists that hold it.
type leaf struct {
	wire.Field
	rest string // the path below the item being compared
}

func leaves(fields []wire.Field) []leaf {
	out := make([]leaf, len(fields))
	for i, f := range fields {
		out[i] = leaf{f, f.Path}
	}
	return out
}

// An item is one element of a list, or a leaf that is in none.
type item struct {
	index  string
	leaves []leaf
	// content sums up the leaves, and shape only the item's role, type and name.
	content, shape string
}

func compareLeaves(changes []FieldChange, before, after []leaf) []FieldChange {
	namesA, a := members(before)
	names, b := members(after)
	for _, name := range namesA {
		if b[name] == nil {
			names = append(names, name)
		}
	}
	keys := []func(*item) string{
		func(it *item) string { return it.content },
		func(it *item) string { return it.shape },
		func(*item) string { return "any" },
	}
	for _, name := range names {
		pair(a[name], b[name], keys, func(x, y *item) {
			switch {
			case y == nil:
				changes = appendWhole(changes, Delete, x)
			case x == nil:
				changes = appendWhole(changes, Insert, y)
			case x.content == y.content:
			case x.index == "":
				spans := Words(x.leaves[0].Text, y.leaves[0].Text)
				changes = append(changes, FieldChange{y.leaves[0].Path, Fold(spans, fieldContext)})
			default:
				changes = compareLeaves(changes, x.leaves, y.leaves)
			}
		})
	}
	return changes
}

func appendWhole(changes []FieldChange, op Op, it *item) []FieldChange {
	for _, l := range it.leaves {
		changes = append(changes, FieldChange{l.Path, []Span{{op, l.Text}}})
	}
	return changes
}

// members groups leaves by their path up to its first index, then by that index.
func members(leaves []leaf) (names []string, items map[string][]*item) {
	items = make(map[string][]*item)
	for _, l := range leaves {
		name, index, rest := cutIndex(l.rest)
		list := items[name]
		if list == nil {
			names = append(names, name)
		}
		if list == nil || index == "" || list[len(list)-1].index != index {
			list = append(list, &item{index: index})
			items[name] = list
		}
		last := list[len(list)-1]
		last.leaves = append(last.leaves, leaf{l.Field, rest})
	}
	for _, list := range items {
		for _, it := range list {
			it.summarize()
		}
	}
	return names, items
}

func (it *item) summarize() {
	var content, shape []string
	for _, l := range it.leaves {
		content = append(content, l.rest, l.Text)
		if l.rest == ".role" || l.rest == ".type" || l.rest == ".name" {
			shape = append(shape, l.Text)
		}
	}
	it.content, it.shape = digest(content...), digest(shape...)
}

// cutIndex splits "messages[3].role" into "messages[", "3" and ".role". A path
// without an index is all name.
func cutIndex(path string) (name, index, rest string) {
	for at := 0; ; {
		open := strings.IndexByte(path[at:], '[')
		if open < 0 {
			return path, "", ""
		}
		at += open + 1
		tail := strings.TrimLeft(path[at:], "0123456789")
		if end := len(path) - len(tail); end > at && strings.HasPrefix(tail, "]") {
			return path[:at], path[at:end], tail[1:]
		}
	}
}

// digest returns a short string that is equal only for equal lists of texts.
func digest(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		h.Write(binary.AppendUvarint(nil, uint64(len(text))))
		h.Write([]byte(text))
	}
	return string(h.Sum(nil))
}
