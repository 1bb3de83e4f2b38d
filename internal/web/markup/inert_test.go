package markup_test

import (
	"html/template"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/retake/retake/internal/web/markup"
)

var (
	allowedElements = strings.Fields(`a blockquote br code details div em hr img li mark ol p pre s span strong summary
		table tbody td th thead tr ul`)
	allowedAttributes = map[string]*regexp.Regexp{
		"class":       regexp.MustCompile(`^m-[a-z0-9]+( m-[a-z0-9]+)?$`),
		"href":        regexp.MustCompile(`(?i)^(https?://|mailto:)`),
		"src":         regexp.MustCompile(`^data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+$`),
		"rel":         regexp.MustCompile(`^noopener noreferrer nofollow$`),
		"title":       regexp.MustCompile(`.`),
		"alt":         regexp.MustCompile(`^Recorded `),
		"aria-label":  regexp.MustCompile(`^(Table|Done|Not done)$`),
		"role":        regexp.MustCompile(`^(group|img)$`),
		"tabindex":    regexp.MustCompile(`^0$`),
		"value":       regexp.MustCompile(`^\d+$`),
		"open":        regexp.MustCompile(`^$`),
		"data-a":      regexp.MustCompile(`^\d*$`),
		"data-b":      regexp.MustCompile(`^\d*$`),
		"data-folded": regexp.MustCompile(`^ [\d,]+ (key|item)s? [}\]],?$`),
	}
)

// inert checks that out has only harmless and well-nested elements, and returns
// its text as a selection gives it, with a newline after each block.
func inert(t testing.TB, out template.HTML) string {
	t.Helper()
	if !utf8.ValidString(string(out)) {
		t.Fatalf("not UTF-8: %q", out)
	}
	var open []string
	for z := html.NewTokenizer(strings.NewReader(string(out))); z.Next() != html.ErrorToken; {
		switch token := z.Token(); {
		case token.Type == html.TextToken:
		case token.Type == html.EndTagToken && len(open) > 0 && open[len(open)-1] == token.Data:
			open = open[:len(open)-1]
		case token.Type != html.StartTagToken || !slices.Contains(allowedElements, token.Data) || token.Data == "a" && slices.Contains(open, "a"):
			t.Fatalf("%s in %s", token, out)
		case token.Data != "br" && token.Data != "hr" && token.Data != "img":
			open = append(open, token.Data)
		}
	}
	root, err := html.Parse(strings.NewReader(string(out)))
	if err != nil || len(open) > 0 {
		t.Fatalf("%v, with %v left open, in %s", err, open, out)
	}
	var text strings.Builder
	collect(t, root, &text)
	if shown := text.String(); markup.Visible(shown) != shown {
		t.Fatalf("a hidden character in %q", shown)
	}
	return text.String()
}

func collect(t testing.TB, n *html.Node, text *strings.Builder) {
	for _, a := range n.Attr {
		if allowed := allowedAttributes[a.Key]; allowed == nil || !allowed.MatchString(a.Val) {
			t.Fatalf("<%s %s=%q>", n.Data, a.Key, a.Val)
		}
	}
	if n.Type == html.TextNode {
		text.WriteString(n.Data)
	}
	endLine := func() {
		block := n.Type == html.ElementNode && slices.Contains([]string{"div", "p", "summary", "li", "td", "th", "br"}, n.Data)
		if block && text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
	}
	endLine()
	for child := range n.ChildNodes() {
		collect(t, child, text)
	}
	endLine()
}

func seed(f *testing.F) {
	for _, s := range []string{
		"<script>alert(1)</script><img src=x onerror=alert(1)>", "[a](javascript:alert(1) \"t\") <data:text/html,b>",
		"![a](https://example.test/a.png) [![b](c)](https://example.test) www.example.test a@example.test",
		"| a | b |\n|:-:|--:|\n| `c\\|` | d | e |\n</f>", "<g>\n\n- [x] a\n  1. b\n\t> c\n</g>\n<!-- h -->\n[i]: j 'k'",
		"```\"><go x\nfunc é() { `a\n` } /* b\n```", "# a {#b}\nc\n===\n__d__ ~~e~~ \\* &#x202e; \x1b\xff\r\n",
		`{"a": [1e400, "\u202e<b>", {"a": null, "a": "b\nc"}], "</div>": "diff --git a b\n+c\n"}`,
		"```A", `{"url": "\"><b>", "data": "R0lGODlh"}`, "--- a\n+++ b\n@@ -1 +1 @@\n-<a>\n+<b>",
	} {
		f.Add(s)
	}
}

func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) || r == 'x' || r == 'X' { // a task's box stands for those
			return -1
		}
		return r
	}, s)
}

// checkMarkdown checks that every letter of text is shown, if only in a link's title.
func checkMarkdown(t *testing.T, text string) {
	out := markup.Markdown(text)
	shown := inert(t, out)
	if strings.Contains(string(out), "<img") {
		return
	}
	for _, rest := range strings.Split(string(out), ` title="`)[1:] {
		title, _, _ := strings.Cut(rest, `"`)
		shown += title
	}
	want := letters(markup.Visible(strings.ReplaceAll(text, "\r\n", "\n")))
	for _, r := range want {
		if strings.Count(shown, string(r)) < strings.Count(want, string(r)) {
			t.Fatalf("%q of %q is missing in %s", r, text, out)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	seed(f)
	f.Fuzz(checkMarkdown)
}

func TestNothingVanishesFromMarkdown(t *testing.T) {
	pieces := []string{
		"\n", "\n", "\n\n", " ", "  ", "\t", "- ", "1. ", "> ", "# ", "[", "]", "](", ")", "![", `"`, "*", "**", "_", "~~", "`", "```", "|", "\n-|-\n",
		"\n|-|\n", "\\", "<", ">", "</", "<!--", "-->", "[ ] ", "===", ":", "@", "http://h.test/", "www.h.test", "Q", "Q", "Q", "Z", "Z",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(16) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkMarkdown(t, text.String())
	}
}

func FuzzOthers(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text string) {
		inert(t, markup.Auto(text))
		inert(t, markup.JSON([]byte(text)))
		inert(t, markup.Image([]byte(text)))
		inert(t, markup.Lines(text[:len(text)/2], text[len(text)/3:]))
		if got := inert(t, markup.Plain(text)); got != markup.Visible(text) {
			t.Fatalf("Plain(%q) shows %q", text, got)
		}
		for _, name := range strings.Fields("a.go a.py a.ts a.c a.rs a.rb a.sh a.sql a.yml a.toml a.json a.css a") {
			if got := inert(t, markup.Code(name, text)); got != markup.Visible(text) {
				t.Fatalf("Code(%q, %q) shows %q", name, text, got)
			}
		}
	})
}
