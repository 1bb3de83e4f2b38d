package markup

import (
	"strings"
	"testing"
)

// insetsOf makes an inset of each "a_b_.md:3" in text.
func insetsOf(text string) (insets []Inset) {
	const cited = "a_b_.md:3"
	for at := 0; strings.Contains(text[at:], cited); {
		start := at + strings.Index(text[at:], cited)
		at = start + len(cited)
		insets = append(insets, Inset{start, at, "<q></q>"})
	}
	return insets
}

func TestInsetsStandWhereALinkMay(t *testing.T) {
	for source, want := range map[string]string{
		"So **[source: a_b_.md:3]**.\r\nNext": "<strong>[source: <q></q>]</strong>.<br>Next",
		"| a |\n| - |\n| a_b_.md:3 |":         "<td><q></q></td>",
		"`a_b_.md:3`":                         "<code><q></q></code>",
		"[a_b_.md:3](https://a.example/)":     `nofollow">a_b_.md:3</a>`,
		"[x](https://a.example/a_b_.md:3)":    `href="https://a.example/a_b_.md:3"`,
		"\u20600\u2060 a_b_.md:3":             "‹U+2060›0‹U+2060› <q></q>",
	} {
		if got := string(MarkdownWith(source, insetsOf(source))); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, without %s", source, got, want)
		}
	}
}

func TestAPassageNumbersAndMarksItsLines(t *testing.T) {
	text := "one\n<two> a_b_.md:3\nthree\n"
	got := Passage{Name: "a.md", Text: text, First: 9, From: 10, To: 10, Insets: insetsOf(text)}.HTML()
	want := "<pre class=\"m-code\">\n" + `<span class="m-line" data-n="9">one` + "\n" +
		`</span><span class="m-line m-marked" data-n="10">&lt;two&gt; <q></q>` + "\n" +
		`</span><span class="m-line" data-n="11">three` + "\n</span></pre>"
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}
