package markup_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/web/markup"
)

func TestMarkdown(t *testing.T) {
	const link = `<a href="https://example.test/a" title="https://example.test/a" rel="noopener noreferrer nofollow">`
	for _, c := range []struct{ name, source, want string }{
		{"heading", "## A {#id}", `<p class="m-h m-h2">A {#id}</p>`},
		{"line breaks", "a\r\n  b\\\nc", `<p>a<br>  b\<br>c</p>`},
		{"escapes", `\d+\.\d &amp; __init__.py`, `<p>\d+\.\d &amp;amp; __init__.py</p>`},
		{"tags", "<thinking>\n- **a**\n</thinking>",
			`<p class="m-tag">&lt;thinking&gt;</p><ul><li><p><strong>a</strong></p></li></ul><p class="m-tag">&lt;/thinking&gt;</p>`},
		{"script", "<script>*a*</script>", `<p><span class="m-tag">&lt;script&gt;</span><em>a</em><span class="m-tag">&lt;/script&gt;</span></p>`},
		{"tag with a colon", "a <ns:tag>", `<p>a &lt;ns:tag&gt;</p>`},
		{"comment", "<!-- a -->", `<p><span class="m-tag">&lt;!-- a --&gt;</span></p>`},
		{"definition", "[a]: /b 'c'", `<p>[a]: /b &#39;c&#39;</p>`},
		{"link", `[a](https://example.test/a "b")`, "<p>" + link + `a</a><span class="m-target"> “b”</span></p>`},
		{"bare link", "https://example.test/a", "<p>" + link + "https://example.test/a</a></p>"},
		{"blank link", "[ ](https://example.test/a)", "<p>" + link + ` <span class="m-target"> (https://example.test/a)</span></a></p>`},
		{"script link", "[a](java&#115;cript:b)", `<p>a<span class="m-target"> (java&amp;#115;cript:b)</span></p>`},
		{"relative link", "[a](//example.test)", `<p>a<span class="m-target"> (//example.test)</span></p>`},
		{"remote image", "![a](https://example.test/a)",
			`<p><span class="m-image"><span class="m-label">Image not loaded:</span> https://example.test/a</span> <span class="m-target">a</span></p>`},
		{"numbers", "3. a\n7. b", `<ol><li value="3"><p>a</p></li><li value="7"><p>b</p></li></ol>`},
		{"task", "- [x] a", `<ul><li class="m-task"><p><span class="m-box" role="img" aria-label="Done">☑</span> a</p></li></ul>`},
		{"surplus cell", "|a|\n|-:|\n|b|c|", `<div class="m-table" tabindex="0" role="group" aria-label="Table"><table>` +
			`<thead><tr><th class="m-right">a</th></tr></thead><tbody><tr><td class="m-right">b|c</td></tr></tbody></table></div>`},
		{"fence", "```go a\nnil\n```",
			`<div class="m-fence"><span class="m-info">go a</span><pre class="m-snippet">` + "\n" + `<span class="m-kw">nil</span>` + "\n</pre></div>"},
	} {
		if got, want := string(markup.Markdown(c.source)), `<div class="m-md">`+c.want+"</div>"; got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, want)
		}
	}
}

// awkward has texts of the given size that have made Markdown parsers quadratic.
func awkward(size int) map[string]string {
	fill := func(s string, share int) string { return strings.Repeat(s, size/share/len(s)) }
	texts := map[string]string{
		"nested emphasis": fill("*a **a ", 2) + fill(" a** a*", 2),
		"nested brackets": fill("[", 2) + fill("]", 2),
		"nested images":   fill("![", 3) + fill("](a)", 2),
		"nested stars":    fill("*", 2) + "a" + fill("*", 2),
		"wide table":      fill("a|", 4) + "\n" + fill("-|", 4) + "\n" + fill("a\n", 2),
		"quoted table":    "> " + fill("a|", 4) + "\n> " + fill("-|", 4) + "\n" + fill("a\n", 2),
		"long table":      "a|b\n-|-\n" + fill("`a\\|`|b\n", 1),
		"deep then blank": fill("- ", 2) + "a" + fill("\n", 2),
		"mod three":       "a**b" + fill("c* ", 1),
		"link then stars": fill("*a ", 2) + fill("[a](b)", 2),
		"link brackets":   fill("[", 2) + fill("[a](b)", 2),
		"link closers":    "http://a.b/" + fill(")", 1),
		"link entities":   "http://a.b/" + fill("&a;", 1),
		"long paragraph":  fill("[a\n", 2) + fill("](b\n", 2),
	}
	var ticks strings.Builder
	for n := 1; ticks.Len() < size; n++ {
		ticks.WriteString("a" + strings.Repeat("`", n))
	}
	texts["ticks"] = ticks.String()
	for _, s := range []string{
		"a_ ", "_a ", "a]", "[a", "*a_ ", "[ a_", "[a](<b", "[a](b", "[ (](", "[a](b \"", "[a](b (", "![[]()", ">", "> - ", "- ", "1. ", "<!--", "<a ", "<a b=\"",
		"<?", "<a:", "<", "~a ", "a~ ", "a@", "a.", "a_", "_a", "www.", "www.a_", "(http://a", "http://a.b(", "*a", "\\", "&", "`a\n", "a\n", "[a]\n", "[a][", "*a*\n", "<a\n", "<a\nb=c>", "`a\nb` ", "a<!--\nb-->",
		"a\n=\n", "- a\n", "|\n", "-|\n", "#", " ", "\t",
	} {
		texts["repeated "+s] = fill(s, 1)
	}
	return texts
}

func TestAwkwardMarkdownStaysSmallAndShallow(t *testing.T) {
	const size = 4 << 10
	for name, text := range awkward(size) {
		out := markup.Markdown(text)
		inert(t, out) // which cannot parse what nests too deep
		if len(out) > 40*size {
			t.Errorf("%s: %d bytes of HTML", name, len(out))
		}
	}
}

func TestCostlyMarkdownIsPlain(t *testing.T) {
	texts := awkward(markup.Limit)
	for _, name := range []string{"long paragraph", "link brackets", "wide table", "quoted table", "nested stars"} {
		if markup.Markdown(texts[name]) != markup.Plain(texts[name]) {
			t.Errorf("%s was parsed", name)
		}
	}
	const item = "- [a](https://example.test) and [b]\n"
	if n := markup.Limit / len(item); strings.Count(string(markup.Markdown(strings.Repeat(item, n))), "<a ") != n {
		t.Error("a long list of links was not parsed")
	}
}

func BenchmarkAwkwardMarkdown(b *testing.B) {
	for name, text := range awkward(markup.Limit) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				markup.Markdown(text)
			}
		})
	}
}
