package browsertest

import (
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// serve returns the address of a page with this body, under a policy if one is given.
func serve(t *testing.T, policy, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		fmt.Fprintf(w, `<!doctype html><html lang="en"><title>Test</title><body data-ready>%s`, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// A witness keeps the failures that do not end a test, and what is logged with them.
type witness struct {
	testing.TB
	said strings.Builder
}

func (w *witness) Error(args ...any)                 { fmt.Fprintln(&w.said, args...) }
func (w *witness) Errorf(format string, args ...any) { fmt.Fprintf(&w.said, format+"\n", args...) }
func (w *witness) Logf(format string, args ...any)   { w.Errorf(format, args...) }
func (w *witness) Failed() bool                      { return w.said.Len() > 0 }

func TestPage(t *testing.T) {
	var browser Browser
	t.Cleanup(browser.Close)

	t.Run("acts and waits", func(t *testing.T) {
		p := browser.Open(t, serve(t, "", `<p hidden>secret</p><p>plain
			words</p><form><input name="q" value="old"><select name="n"><option>1<option>2</select>
			<div style="height: 3000px"></div><button>Send</button></form>`))
		p.SeesAll("p", "plain words")
		p.Fill("input", "new")
		p.Press("er")
		p.Choose("select", "2")
		p.Click("button", "Send")
		p.At("/?q=newer&n=2")
		p.Back()
		p.At("/")

		path := filepath.Join(t.TempDir(), "new", "phone.png")
		p.Resize(390, 700)
		p.Screenshot(path)
		file, err := os.Open(path)
		p.must("open the screenshot", err)
		defer file.Close()
		if size, err := png.DecodeConfig(file); err != nil || size.Width != 390 || size.Height != 700 {
			t.Errorf("the screenshot is %d by %d: %v", size.Width, size.Height, err)
		}
	})

	// Each page sets done once it has done its wrong.
	for want, address := range map[string]string{
		"uncaught exception":        serve(t, "", `<script>done = true; missing()</script>`),
		"dialog: hello":             serve(t, "", `<script>alert("hello"); done = true</script>`),
		"request to another origin": serve(t, "", `<img alt="" src="`+serve(t, "", "")+`" onerror="done = true">`),
		"style-src-elem blocked":    serve(t, "style-src 'none'", `<script>onsecuritypolicyviolation = () => done = true</script><style>p {}</style>`),
	} {
		w := &witness{}
		t.Run(want, func(t *testing.T) {
			w.TB = t
			browser.Open(w, address).Until("globalThis.done")
		})
		if said := w.said.String(); w.TB != nil && !w.Skipped() && (!strings.Contains(said, want) || !strings.Contains(said, "The page showed:\n"+address)) {
			t.Errorf("want %q and the page, got:\n%s", want, said)
		}
	}

	t.Run("audits both themes", func(t *testing.T) {
		w := &witness{TB: t}
		browser.Open(w, serve(t, "", `<style>@media (prefers-color-scheme: dark) { p { color: #eee } }</style><p>Words</p><button></button>`)).Audit()
		said := w.said.String()
		if light, dark, _ := strings.Cut(said, "dark theme"); !strings.Contains(light, "button-name") || strings.Contains(light, "color-contrast") || !strings.Contains(dark, "color-contrast") {
			t.Errorf("the findings are:\n%s", said)
		}
	})
}
