package delta

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still say otherwise
	os.Exit(m.Run())
}

func noise(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b)
	return b
}

// mutate returns b with stretches inserted, cut out and repeated.
func mutate(t *rapid.T, b []byte) []byte {
	for range rapid.IntRange(0, 4).Draw(t, "edits") {
		from := rapid.IntRange(0, len(b)).Draw(t, "from")
		to := rapid.IntRange(from, len(b)).Draw(t, "to")
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 0:
			b = slices.Concat(b[:from], noise(to, rapid.IntRange(0, 900).Draw(t, "new")), b[from:])
		case 1:
			b = slices.Concat(b[:from], b[to:])
		case 2:
			b = slices.Concat(b[from:min(to, from+2000)], b)
		default:
			b = slices.Concat(b[:from], bytes.Repeat([]byte("ab"), to%200), b[from:])
		}
	}
	return b
}

func TestChainRebuildsItsLastVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := noise(0, rapid.IntRange(0, 5000).Draw(t, "size"))
		shortest := rapid.SampledFrom([]int{Fine, Coarse}).Draw(t, "shortest")
		last := first
		var chain []*Delta
		for range rapid.IntRange(1, 8).Draw(t, "versions") {
			next := mutate(t, last)
			d, err := Parse(Diff(last, next, shortest).Append(nil), 1<<20)
			if err != nil {
				t.Fatal(err)
			}
			chain, last = append(chain, d), next
		}
		r := chain[len(chain)-1].Rebuild()
		for _, d := range slices.Backward(chain[:len(chain)-1]) {
			if err := r.Through(d); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := r.Finish(first); err != nil || !bytes.Equal(got, last) {
			t.Fatalf("rebuilt %d bytes, %v; want the %d of the last version", len(got), err, len(last))
		}
	})
}

func TestRepeatedContentTakesFewOps(t *testing.T) {
	conversation := func(turn int) []byte {
		b := fmt.Appendf(nil, "It is minute %d.", turn)
		for i := range turn {
			b = fmt.Appendf(b, `{"id":"call_%d","content":"%x"},`, i, noise(1, 300))
		}
		return fmt.Appendf(b, "End of minute %d.", turn)
	}
	if d := Diff(conversation(500), conversation(501), Coarse); len(d.ops) > 10 {
		t.Errorf("one more of 500 like messages took %d ops", len(d.ops))
	}
}

func TestQuoteCopiesOnlyFromItsRange(t *testing.T) {
	inside, outside := noise(1, 500), noise(2, 500)
	base, target := slices.Concat(outside, inside), slices.Concat(inside, []byte("and"), outside)
	d := Quote(base, 500, 1000, target, Coarse)
	if got, err := d.Apply(base); err != nil || !bytes.Equal(got, target) || d.Copied() != 500 {
		t.Errorf("copied %d bytes, want 500; equal: %t, %v", d.Copied(), bytes.Equal(got, target), err)
	}
}

func TestNearest(t *testing.T) {
	system, a, b, more := noise(1, 9000), noise(2, 9000), noise(3, 9000), noise(4, 2000)
	bases := [][]byte{nil, slices.Concat(system, b), system, slices.Concat(system, a)}
	for name, target := range map[string][]byte{
		"extended":       slices.Concat(system, a, more),
		"new start":      slices.Concat([]byte("today"), system, a, more),
		"sliding window": slices.Concat(system, a[2000:], more),
	} {
		if got, _ := Nearest(bases, target); got != 3 {
			t.Errorf("%s: got base %d, want 3", name, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	base := noise(1, 1000)
	d := Diff(base, slices.Concat(base, []byte("more")), Fine)
	encoded := d.Append(nil)
	for n := range encoded {
		if _, err := Parse(encoded[:n], 2000); err == nil {
			t.Errorf("parsed a delta cut to %d bytes", n)
		}
	}
	if _, err := Parse(encoded, 1003); err == nil {
		t.Error("parsed a delta over the limit")
	}
	if _, err := d.Apply(base[:999]); err == nil {
		t.Error("applied a delta to a short base")
	}
	if err := d.Rebuild().Through(Diff(nil, base[:999], Fine)); err == nil {
		t.Error("stepped through a short base")
	}
}

func FuzzParse(f *testing.F) {
	base := noise(1, 400)
	f.Add(Diff(base, slices.Concat(base[200:], []byte("new"), base[:200]), Fine).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Parse(data, 1<<16)
		if err != nil {
			return
		}
		_ = d.Rebuild().Through(d)
		if got, err := d.Apply(base); err == nil && len(got) != d.Size() {
			t.Errorf("made %d bytes, and promised %d", len(got), d.Size())
		}
	})
}

func FuzzDiff(f *testing.F) {
	f.Add(bytes.Repeat([]byte("0123456789"), 30), bytes.Repeat([]byte("x0123456789012345678901234567890123456789"), 9))
	f.Fuzz(func(t *testing.T, base, target []byte) {
		if got, err := Diff(base, target, Fine).Apply(base); err != nil || !bytes.Equal(got, target) {
			t.Errorf("got %q, %v", got, err)
		}
		bases := [][]byte{target[len(target)/2:], base}
		i, d := Nearest(bases, target)
		if got, err := d.Apply(bases[i]); err != nil || !bytes.Equal(got, target) {
			t.Errorf("from the nearest base got %q, %v", got, err)
		}
	})
}

func TestStartGivesWhatTheBasesStartAllows(t *testing.T) {
	base, target := []byte("a fictional first half, and the same ending"), []byte("a fictional other half, and the same ending")
	d := Diff(base, target, Fine)
	for known, want := range map[int]int{0: 0, 5: 5, 12: 17, 25: 25, len(base): 30} {
		if got := d.Start(base[:known], 30); !bytes.Equal(got, target[:want]) {
			t.Errorf("from %d bytes of the base: %q", known, got)
		}
	}
}
