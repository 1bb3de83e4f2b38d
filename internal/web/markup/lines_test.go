package markup_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retake/retake/internal/web/markup"
)

func TestLines(t *testing.T) {
	before := numbered(12, "line %d stays")
	out := markup.Lines(before, strings.Replace(before, "2 stays", "2 goes", 1)+"end")
	contains(t, out, "<mark>stays</mark>", "<mark>goes</mark>", `<details><summary class="m-gap">4 unchanged lines`, `data-a="" data-b="13"`)
	if got := inert(t, out); !strings.HasPrefix(got, " line 1 stays\n-line 2 stays\n+line 2 goes\n line 3 stays\n") {
		t.Errorf("got\n%s", got)
	}
	for _, c := range [][3]string{
		{"a", "a", "No difference\n"},
		{"", "a\n", "+a\n"},
		{"a\n", "a", "-a\n+a\nNo newline at the end\n"},
		{"a\r\n", "a\n", "-a‹CR›\n+a\n"},
		{"func b() {\n}\n", "func a() {\n}\nfunc b() {\n}\n", "+func a() {\n+}\n func b() {\n }\n"},
	} {
		if got := inert(t, markup.Lines(c[0], c[1])); got != c[2] {
			t.Errorf("from %q to %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestBriefKeepsWhatIsNewInView(t *testing.T) {
	before := numbered(12, "line %d stays")
	contains(t, markup.Brief(before, "rate limit\n"), `<details><summary class="m-gap m-del">12 lines removed`, `</details><div class="m-row m-ins"`)
	if got := inert(t, markup.Brief(before, strings.Replace(before, "7 stays", "7 goes", 1))); got != "-line 7 stays\n+line 7 goes\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestLinesSpellBothTexts(t *testing.T) {
	row := regexp.MustCompile(`data-a="(\d*)" data-b="(\d*)"><span class="m-text"><span class="m-sign">.</span>(.*?)</span></div>`)
	unmark := strings.NewReplacer("<mark>", "", "</mark>", "")
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return []string{"a", "b", " ", "cd", "\n", "\n", "}\n"}[random.IntN(7)] }
	for range 2000 {
		var words []string
		for range random.IntN(60) {
			words = append(words, word())
		}
		before := strings.Join(words, "")
		for range 1 + random.IntN(4) {
			at := random.IntN(len(words) + 1)
			words = slices.Replace(words, at, min(at+random.IntN(4), len(words)), word())
		}
		after := strings.Join(words, "")
		if before == after {
			continue
		}
		rows := row.FindAllStringSubmatch(string(markup.Lines(before, after)), -1)
		for side, want := range []string{before, after} {
			var lines []string
			for _, r := range rows {
				if r[1+side] == strconv.Itoa(len(lines)+1) {
					lines = append(lines, unmark.Replace(r[3]))
				}
			}
			if got := strings.Join(lines, "\n"); got != strings.TrimSuffix(want, "\n") {
				t.Fatalf("from %q to %q: side %d is %q", before, after, side, got)
			}
		}
	}
}

func TestLinesOfHugeTextsAreBounded(t *testing.T) {
	long, many := strings.Repeat("é ", 1<<19), numbered(100_000, "line %d")
	wide := numbered(500, "%d"+strings.Repeat("<", 4000))
	for _, c := range []struct{ before, after, note string }{
		{long + "old " + long, long + "new " + long, "<mark>new</mark>"},
		{many, strings.Replace(many, "line 50000\n", "changed\n", 1), "49,996 unchanged lines"},
		{many, strings.ReplaceAll(many, "0\n", "0!\n"), "more changes not shown"},
		{"", many, "99,000 more added lines not shown"},
		{wide, "other\n", "+</span>other"},
		{strings.Repeat(`"k": 1, `, 30_000), strings.Repeat(`"k": 2, `, 30_000), "not shown"},
	} {
		out := markup.Lines(c.before, c.after)
		contains(t, out, c.note)
		if len(out) > 2<<20 {
			t.Errorf("%d bytes of HTML with %q", len(out), c.note)
		}
	}
}
