package frontmatter_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/workspace/frontmatter"
)

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		text, yaml, body string
		ok               bool
	}{
		{"---\na: b\n---\nBody\n---\n", "\na: b\n", "Body\n---\n", true},
		{"\n \n--- \na: b\n---\t", "\n\n\na: b\n", "", true},
		{"---\n---\n", "\n", "", true},
		{"---\na: |\n  ---\n---\n", "\na: |\n  ---\n", "", true},
		{"---\na: b\n", "", "---\na: b\n", false},
		{"# Title\n---\na: b\n---\n", "", "# Title\n---\na: b\n---\n", false},
		{"", "", "", false},
	} {
		if yaml, body, ok := frontmatter.Split(c.text); yaml != c.yaml || body != c.body || ok != c.ok {
			t.Errorf("Split(%q) = %q, %q, %v", c.text, yaml, body, ok)
		}
	}
}

type head struct {
	Text string   `yaml:"text"`
	List []string `yaml:"list"`
}

func TestDecodeTakesProseAsItStands(t *testing.T) {
	for value, want := range map[string]string{
		"Plain words.":                     "Plain words.",
		"Use when: the user asks":          "Use when: the user asks",
		"A: b\u00a0c\u200dd\te\x1b[0m":     "A: b\u00a0c\u200dd\te\x1b[0m",
		"Ends so:":                         "Ends so:",
		"One: two\n  three: four":          "One: two three: four",
		"Account #2 is closed":             "Account #2 is closed",
		"candidate   # or observation":     "candidate",
		`"Quoted: whole"`:                  "Quoted: whole",
		`"Moderate" is C:\old's word`:      `"Moderate" is C:\old's word`,
		"[beta] Reads files":               "[beta] Reads files",
		"`grep` first":                     "`grep` first",
		"*Always* cite":                    "*Always* cite",
		"@home: 5% of it":                  "@home: 5% of it",
		">-\n  Folded: over\n  two #lines": "Folded: over two #lines",
		"2025-05-14":                       "2025-05-14",
	} {
		var got head
		if err := frontmatter.Decode("other: 1\ntext: "+value+"\nlist:\n- a.md:1-2\n- b\n", &got); err != nil {
			t.Errorf("%q: %v", value, err)
		} else if d := cmp.Diff(head{want, []string{"a.md:1-2", "b"}}, got); d != "" {
			t.Errorf("%q: %s", value, d)
		}
	}
}

func TestDecodeNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"---\ntext: a: b\n  c\nlist: [a, b\n---\n":                  "line 4: ",
		"\n---\ntext: a\ntext: b\n---\n":                            "line 4: ",
		"---\nlist: []\ntext:\n  a: b\n---\n":                       "line 4: a text is expected",
		"---\ntext: \"open\n---\n":                                  "line 2: ",
		"---\ntext: " + strings.Repeat("[", 5000) + "\n---\n":       "100 deep",
		"---\ntext: " + strings.Repeat("long ", 20_000) + "\n---\n": "64 KiB",
	} {
		yaml, _, _ := frontmatter.Split(text)
		if err := frontmatter.Decode(yaml, new(head)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("---\ntext: a: b #c\nlist: [a, b]\n---\nBody")
	f.Add("\n---\ntext: >\n  a\nlist:\n  - &a b\n  - *a\n---")
	f.Fuzz(func(t *testing.T, text string) {
		yaml, body, ok := frontmatter.Split(text)
		if !strings.HasSuffix(text, body) || !ok && body != text {
			t.Fatalf("the body %q is not the text's end", body)
		}
		_ = frontmatter.Decode(yaml, new(head)) // it must return
	})
}
