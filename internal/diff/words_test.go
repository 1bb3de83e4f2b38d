package diff_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
)

func TestMain(m *testing.M) {
	// Property tests repeat exactly, unless -rapid.seed is given.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func marked(spans []diff.Span) string {
	var b strings.Builder
	for _, s := range spans {
		fmt.Fprintf(&b, map[diff.Op]string{diff.Equal: "%s", diff.Delete: "[-%s-]", diff.Insert: "{+%s+}"}[s.Op], s.Text)
	}
	return b.String()
}

func TestWords(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"", "", ""},
		{"same", "same", "same"},
		{"", "new", "{+new+}"},
		{"the red fox", "the ready fox", "the [-red-]{+ready+} fox"},
		{"a quick brown fox", "a slow grey fox", "a [-quick brown-]{+slow grey+} fox"},
		{"My user ID is mia_4739.", "My name is mia_4739, but I lack the booking ID for now.",
			"My [-user ID-]{+name+} is mia_4739{+, but I lack the booking ID for now+}."},
		{"if x:\n  go", "if x:\n    go", "if x:\n  {+  +}go"},
		{"I don't know", "I can't know", "I [-don't-]{+can't+} know"},
		{"costs 3.14.", "costs 3.15.", "costs [-3.14-]{+3.15+}."},
		{`{"stock":3,"sku":"A"}`, `{"stock":0,"sku":"B"}`, `{"stock":[-3-]{+0+},"sku":"[-A-]{+B+}"}`},
		{`{"a":"longvalue1","b":"longvalue2"}`, `{"a":"othervalue1","b":"othervalue2"}`,
			`{"a":"[-longvalue1-]{+othervalue1+}","b":"[-longvalue2-]{+othervalue2+}"}`},
		{`"one\ntwo"`, `"one\nsix"`, `"one\n[-two-]{+six+}"`},
		{"在庫は三個です", "在庫は五個です", "在庫は[-三-]{+五+}個です"},
		{"재고가 있습니다", "재고가 없습니다", "재고가 [-있습니다-]{+없습니다+}"},
		{"by 👩‍💻 now", "by 👩‍🚀 now", "by [-👩‍💻-]{+👩‍🚀+} now"},
		{"a\nb\n", "a\r\nb\n", "a[-\n-]{+\r\n+}b\n"},
	} {
		if got := marked(diff.Words(c.before, c.after)); got != c.want {
			t.Errorf("Words(%q, %q) = %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

// checkWords holds Words to its contract, and returns how many bytes it marked.
func checkWords(t interface{ Fatalf(string, ...any) }, before, after string) (changed int) {
	var a, b strings.Builder
	var previous diff.Op
	valid := utf8.ValidString(before) && utf8.ValidString(after)
	for _, s := range diff.Words(before, after) {
		if s.Text == "" || s.Op == previous || previous == diff.Insert && s.Op == diff.Delete || valid && !utf8.ValidString(s.Text) {
			t.Fatalf("%s %.80q follows %s", s.Op, s.Text, previous)
		}
		if previous = s.Op; s.Op != diff.Equal {
			changed += len(s.Text)
		}
		if s.Op != diff.Insert {
			a.WriteString(s.Text)
		}
		if s.Op != diff.Delete {
			b.WriteString(s.Text)
		}
	}
	if a.String() != before || b.String() != after {
		t.Fatalf("the spans do not spell %.80q and %.80q", before, after)
	}
	return changed
}

func TestWordsSpellBothTexts(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "word", " ", "\n", "語", "誤", `\`, ".", "1", "é", strings.Repeat("語 x", 900)})
	rapid.Check(t, func(t *rapid.T) {
		draw := func() string { return strings.Join(rapid.SliceOfN(pieces, 0, 300).Draw(t, "text"), "") }
		checkWords(t, draw(), draw())
	})
}

func FuzzWords(f *testing.F) {
	f.Add(`{"a": 1.5}\n`, "語 don't \xff")
	f.Fuzz(func(t *testing.T, before, after string) {
		checkWords(t, before, after)
		diff.Fold(diff.Words(before, after), 4)
		if got := diff.Readable([]byte(before)); got == "" && before != "" && strings.TrimSpace(before) != `""` {
			t.Fatalf("Readable(%q) is empty", before)
		}
	})
}

func TestWordsOfHugeTexts(t *testing.T) {
	const size = 10 << 20
	random := func(seed uint64, vocabulary int, separator string) string {
		r := rand.New(rand.NewPCG(seed, 0))
		var b strings.Builder
		for b.Len() < size {
			fmt.Fprintf(&b, "word%d of a text that goes on for as long as a line of prose does%s", r.IntN(vocabulary), separator)
		}
		return b.String()
	}
	prose, oneLine := random(1, 1e6, "\n"), random(1, 1e6, " ")
	scattered := strings.ReplaceAll(prose, "777 of", "777 in")
	for name, c := range map[string]struct {
		before, after string
		most          int
	}{
		"scattered changes":  {prose, scattered, 4 * strings.Count(prose, "777 of")},
		"one change, a line": {oneLine, oneLine[:size/2] + " new " + oneLine[size/2:], 40},
		"unrelated":          {prose, random(2, 1e6, "\n"), 3 * size},
		"few distinct lines": {random(3, 2, "\n"), random(4, 2, "\n"), 3 * size},
	} {
		t.Run(name, func(t *testing.T) {
			if changed := checkWords(t, c.before, c.after); changed > c.most {
				t.Errorf("%d bytes are marked, want at most %d", changed, c.most)
			}
		})
	}
}

func TestFold(t *testing.T) {
	filler := strings.Repeat("word ", 50)
	got := marked(diff.Fold(diff.Words(filler+"a "+filler+"b "+filler, filler+"x "+filler+"y "+filler), 12))
	if want := "… word word [-a-]{+x+} word word … word word [-b-]{+y+} word word …"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadable(t *testing.T) {
	image := strings.Repeat("QUJD", 500)
	for value, want := range map[string]string{
		`"two\nlines"`:                            "two\nlines",
		`{"b":[1,2.50],"a":"\u8a9e<"}`:            `{"b": [1, 2.50], "a": "語<"}`,
		`{"cut":`:                                 `{"cut":`,
		`{"data":"` + image + `"}`:                `{"data": "<data, 1.5 kB, #HASH>"}`,
		`["data:image/png;base64,` + image + `"]`: `["<image/png, 1.5 kB, #HASH>"]`,
		`{"token":"` + image + `"}`:               `{"token": "` + image + `"}`,
	} {
		want = strings.Replace(want, "HASH", run.Sum([]byte(image)).String()[:8], 1)
		if got := diff.Readable([]byte(value)); got != want {
			t.Errorf("Readable(%.40q) = %.80q, want %.80q", value, got, want)
		}
	}
}
