package markup_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"github.com/retake/retake/internal/web/markup"
)

func contains(t *testing.T, out template.HTML, parts ...string) {
	t.Helper()
	inert(t, out)
	for _, part := range parts {
		if !strings.Contains(string(out), part) {
			t.Errorf("no %s in %.2000s", part, out)
		}
	}
}

func picture(t *testing.T) []byte {
	var out bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&out, image.NewGray(image.Rect(0, 0, 20, 20))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestVisible(t *testing.T) {
	got := markup.Visible("a\x00\x1b\r\n\t\x7f\xff\u0085\u202e\u200b\U000e0041é👩\u200d🔧")
	if want := "a‹U+0000›‹ESC›‹CR›\n\t‹U+007F›\ufffd‹U+0085›‹U+202E›‹U+200B›‹U+E0041›é👩\u200d🔧"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSONCopiesAsIndentedText(t *testing.T) {
	got := inert(t, markup.JSON([]byte(`{"z":12345678901234567890.10,"a":{"b":[1,true]},"a":"\u00e9\"\n","e":{},`+
		`"list":[{"name":"the first of two long names"},{"name":"the second of two long names"}],"text":"one\ntwo"}`)))
	want := `{
  "z": 12345678901234567890.10,
  "a": {"b": [1, true]},
  "a": "é\"\n",
  "e": {},
  "list": [
    {"name": "the first of two long names"},
    {"name": "the second of two long names"}
  ],
  "text": one
two
}
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestJSON(t *testing.T) {
	contains(t, markup.JSON([]byte(`{"patch": "@@ -1 +1 @@\n-a\n+b"}`)), `data-folded=" 1 key }"`, `<span class="m-plus">+b</span>`)
	encoded := base64.StdEncoding.EncodeToString(picture(t))
	contains(t, markup.JSON([]byte(`{"data": "`+encoded+`"}`)), "<details><summary>", "&lt;data, ", `src="data:image/png;base64,`+encoded)
	contains(t, markup.JSON([]byte(`["data:application/pdf;base64,`+strings.Repeat("A", 400)+`"]`)), "&lt;application/pdf, 300 B")
	hash := strings.Repeat("ab", 32)
	contains(t, markup.JSON([]byte(`{"result": "`+hash+`"}`)), `<span class="m-str">&#34;`+hash)

	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if got := inert(t, markup.JSON([]byte(deep))); strings.Join(strings.Fields(got), "") != deep {
		t.Errorf("deep arrays show as %.200s", got)
	}
	for _, text := range []string{"", "{", "1 2", "{'a': 1}"} {
		if markup.JSON([]byte(text)) != markup.Plain(text) {
			t.Errorf("%q is not plain", text)
		}
	}
}

func TestAuto(t *testing.T) {
	for text, want := range map[string]string{
		` {"a": 1}`:                                "m-json",
		"[INFO] started":                           "m-plain",
		"42":                                       "m-plain",
		"--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b":        "m-plain m-file",
		"*** Begin Patch\n+a":                      "m-plain m-file",
		"# Title\n\nSome **bold** words":           "m-md",
		"## Steps\n- one\n- two":                   "m-md",
		"| a | b |\n|---|---|\n| 1 | 2 |":          "m-md",
		"# Run it\n\n```diff\n@@ -1 +1 @@\n```":    "m-md",
		"# settings\n\n- name: a\n- name: b":       "m-plain",
		"# A script\n\nf(**a, **b)\nls src/**/a**": "m-plain",
	} {
		var got []string
		out := string(markup.Auto(text))
		for _, class := range []string{"m-json", "m-plain", "m-md", "m-file"} {
			if strings.Contains(out, class) {
				got = append(got, class)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q is %v, want %s", text, got, want)
		}
	}
}

func TestCodeColours(t *testing.T) {
	coloured := regexp.MustCompile(`<span class="m-(com|str|num|kw|key)">([^<]*)`)
	for _, c := range []struct{ name, text, want string }{
		{"a/b.go", "if x2 == 1.5 { // a\n`b\nc` }", "kw:if num:1.5 com:// a str:`b\n str:c`"},
		{"b.PY", "def f(): '''a\\''''  # b", "kw:def str:'''a\\'''' com:# b"},
		{"c.sh", "for f in done-list ${#a} # don't", "kw:for kw:in com:# don't"},
		{"d.sql", "SELECT 'a' -- b", "kw:SELECT str:'a' com:-- b"},
		{"e.yaml", "runs-on: it's http://a#b\nn: 2", "key:runs-on key:n num:2"},
		{"f.rs", "fn f<'a>()", "kw:fn"},
		{"notes.txt", "if 1", ""},
	} {
		var got []string
		for _, m := range coloured.FindAllStringSubmatch(string(markup.Code(c.name, c.text)), -1) {
			got = append(got, m[1]+":"+strings.ReplaceAll(m[2], "&#39;", "'"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	if n := strings.Count(string(markup.Code("a.go", "a\n\n/*\n*/\n")), "m-line"); n != 4 {
		t.Errorf("%d lines, want 4", n)
	}
}

func TestImage(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString(picture(t))
	svg := []byte(`<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`)
	for source, want := range map[string]string{
		`{"type": "base64", "media_type": "text/html", "data": "` + encoded + `"}`:              `src="data:image/png;base64,` + encoded,
		`{"type": "url", "url": "data:image/png;base64,` + encoded + `"}`:                       `src="data:image/png;base64,` + encoded,
		`{"media_type": "image/png", "data": "` + base64.StdEncoding.EncodeToString(svg) + `"}`: "Image not shown:",
		`{"type": "url", "url": "https://example.test/a.png"}`:                                  "Image not loaded:</span> https://example.test/a.png",
		`{"type": "file", "file_id": "file_1"}`:                                                 "file_1",
		`[1]`:                                                                                   "[1]",
	} {
		contains(t, markup.Image([]byte(source)), want)
	}
	if _, ok := markup.Picture(picture(t)); !ok {
		t.Error("a PNG is no picture")
	}
	if out, ok := markup.Picture(svg); ok || out != "" {
		t.Errorf("an SVG gave %s", out)
	}
}

func numbered(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format+"\n", i+1)
	}
	return out.String()
}
