package run

import (
	"encoding/binary"
	"flag"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

// Property tests draw the same cases each time, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func plainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

func drawTreeEntry(t *rapid.T) Entry {
	hash := rapid.Map(rapid.SliceOf(rapid.Byte()), Sum)
	text := rapid.Map(rapid.SliceOfN(rapid.ByteMin(1), 1, 200), func(b []byte) string { return string(b) })
	e := Entry{
		Name: text.Filter(plainName).Draw(t, "name"),
		Kind: rapid.SampledFrom([]Kind{KindFile, KindDir, KindLink}).Draw(t, "kind"),
		Mode: fs.FileMode(rapid.Uint32Max(0o777).Draw(t, "mode")),
	}
	switch e.Kind {
	case KindFile:
		e.Size, e.Parts = rapid.Int64Min(0).Draw(t, "size"), rapid.SliceOf(hash).Draw(t, "parts")
	case KindDir:
		e.Parts = []Hash{hash.Draw(t, "tree")}
	case KindLink:
		e.Target = text.Draw(t, "target")
	}
	return e
}

func TestTreeRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := Tree(rapid.SliceOfDistinct(rapid.Custom(drawTreeEntry), func(e Entry) string { return e.Name }).Draw(t, "entries"))
		slices.SortFunc(tree, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
		data := tree.Encode()
		got, err := DecodeTree(data)
		if d := cmp.Diff(tree, got, cmpopts.EquateEmpty()); err != nil || d != "" {
			t.Fatalf("DecodeTree: %v\n%s", err, d)
		}
		cut := data[:rapid.IntRange(0, len(data)-1).Draw(t, "length")]
		if got, err := DecodeTree(cut); err == nil && !slices.Equal(tree[:len(got)].Encode(), cut) {
			t.Fatalf("a tree cut inside an entry decodes as %v", got)
		}
	})
}

// badTrees gives blobs that DecodeTree refuses, by the cause that it names.
func badTrees() map[string][][]byte {
	encode := func(entries ...Entry) []byte { return Tree(entries).Encode() }
	file := func(name string) Entry { return Entry{Name: name, Kind: KindFile} }
	numbers := func(mode, size, nameLength uint64) []byte {
		b := append(encode(), byte(KindFile))
		for _, n := range []uint64{mode, size, nameLength} {
			b = binary.AppendUvarint(b, n)
		}
		return append(b, 'a', 0, 0)
	}
	return map[string][][]byte{
		"version":         {nil, {0}, {2}},
		"cut short":       {encode(file("a"))[:4], numbers(0, 0, math.MaxUint64)},
		"plain file name": {encode(file("")), encode(file(".")), encode(file("..")), encode(file("a/b")), encode(file("a\x00"))},
		"out of order":    {encode(file("a"), file("a")), encode(file("b"), file("a"))},
		"mode or size":    {numbers(0o4755, 0, 1), numbers(0, math.MaxInt64+1, 1)},
		"well-formed": {
			encode(Entry{Name: "a", Kind: 'x'}),
			encode(Entry{Name: "a", Kind: KindFile, Target: "t"}),
			encode(Entry{Name: "a", Kind: KindDir}),
			encode(Entry{Name: "a", Kind: KindDir, Parts: make([]Hash, 2)}),
			encode(Entry{Name: "a", Kind: KindLink}),
			encode(Entry{Name: "a", Kind: KindLink, Target: "t", Parts: make([]Hash, 1)}),
		},
	}
}

func TestDecodeTreeRefuses(t *testing.T) {
	for cause, blobs := range badTrees() {
		for _, data := range blobs {
			if _, err := DecodeTree(data); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("DecodeTree(%q) = %v, want %q", data, err, cause)
			}
		}
	}
}

func FuzzDecodeTree(f *testing.F) {
	f.Add(Tree{
		{Name: "a", Kind: KindFile, Mode: 0o644, Size: 1, Parts: []Hash{Sum([]byte("a"))}},
		{Name: "d", Kind: KindDir, Mode: 0o755, Parts: []Hash{Sum(Tree{}.Encode())}},
		{Name: "l", Kind: KindLink, Mode: 0o777, Target: "../a"},
	}.Encode())
	for _, blobs := range badTrees() {
		for _, data := range blobs {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := DecodeTree(data)
		if err != nil {
			return
		}
		for i, e := range tree {
			if !plainName(e.Name) || i > 0 && tree[i-1].Name >= e.Name || e.Kind == KindDir && len(e.Parts) != 1 {
				t.Fatalf("DecodeTree let through %+v", e)
			}
		}
		again, err := DecodeTree(tree.Encode())
		if d := cmp.Diff(tree, again); err != nil || d != "" {
			t.Fatalf("second round: %v\n%s", err, d)
		}
	})
}
