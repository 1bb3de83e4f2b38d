package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/retake/retake/internal/browsertest"
	"github.com/retake/retake/internal/providertest"
)

// breakOut would make an element or an attribute wherever it was not escaped. It can name a file.
const breakOut = `"' data-hostile=1 x="><img data-hostile src=x onerror=alert(1)>`

// hostileText returns text that tries to run a script, and to load from a
// server that fails the test if it is asked.
func hostileText(t *testing.T) (text, remote string) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("recorded text loaded %s", r.URL)
	}))
	t.Cleanup(server.Close)
	return strings.ReplaceAll(`</textarea></template></title></pre>`+breakOut+`<script data-hostile>alert(2)</script>

[a](javascript:alert(3)) [b](JaVa&#83;cript:alert(4)) <javascript:alert(5)> [c](data:text/html,x) <a data-hostile href="javascript:alert(6)">d</a>

![e](REMOTE/markdown.png) <img src="REMOTE/tag.png"> [f](https://shop.example/ "\" data-hostile=\"")

<link data-hostile rel=prefetch href=REMOTE/link><iframe data-hostile src=REMOTE/frame></iframe><base data-hostile href=REMOTE>
<meta data-hostile http-equiv=refresh content="0;url=REMOTE/refresh"><style data-hostile>@import "REMOTE/style";</style>

`+"```"+breakOut+"\n"+breakOut+"\n```", "REMOTE", server.URL), server.URL
}

// wantInert fails the test if the page, or a template in it, has something that recorded text made.
func wantInert(t *testing.T, p *browsertest.Page) {
	t.Helper()
	found := browsertest.Eval[[]string](p, `[document, ...[...document.querySelectorAll("template")].map((t) => t.content)]
		.flatMap((root) => [...root.querySelectorAll("*")])
		.filter((e) => e.matches("[data-hostile], :not(head) > :is(script, style, link, meta), iframe, object, embed, base, img:not([src^='data:image/'])")
			|| e.getAttributeNames().some((name) => name.startsWith("on"))
			|| e.matches("a[href]") && !["http:", "https:", "mailto:", location.protocol].includes(new URL(e.getAttribute("href"), location.href).protocol))
		.map((e) => e.outerHTML.slice(0, 200))`)
	if len(found) > 0 {
		t.Errorf("%s has %q", p.Address(), found)
	}
}

// wantAllInert checks each tab of each event that the page has a card for.
func wantAllInert(t *testing.T, p *browsertest.Page, side string, events int) {
	t.Helper()
	for number := 1; number <= events; number++ {
		p.Click(card(side, number) + " .number")
		inspects(p, side, number)
		for _, tab := range browsertest.Eval[[]string](p, `probe.texts(".tabs a")`) {
			openTab(p, tab)
			unfold(p)
			wantInert(t, p)
		}
	}
}

// importHostile stores "base" and its fork "fork", with text in every field that takes any.
func (w *world) importHostile(text, remote string) (events int) {
	w.t.Helper()
	run := func(h string) []object {
		content := []object{
			textBlock(h), {"type": "thinking", "thinking": h}, {"type": h, h: h}, {"type": "tool_use", "id": h, "name": text, "input": object{h: h}},
			{"type": "image", "source": object{"type": "url", "url": remote + "/block.png"}},
			{"type": "image", "source": object{"type": "base64", "media_type": h, "data": h}},
		}
		return []object{
			{"type": "tool_call", "id": text, "tool": text, "call_id": h, "arguments": object{text: text}, "result": object{"output": h}, h: h},
			{
				"type": "llm_call", "id": "javascript:alert(7)",
				"request": object{
					"model": h, "system": h, "params": object{h: h}, "tools": []object{{"name": h, "description": h, "input_schema": object{h: h}}},
					"messages": []object{
						{"role": h, "content": h}, {"role": "assistant", "content": content},
						{"role": "user", "content": append([]object{{"type": "tool_result", "tool_use_id": h, "content": h, "is_error": true}}, content...)},
					},
				},
				"response": object{"content": content, "stop_reason": h, "model_served": h + "2", "request_id": h, "usage": object{"input_tokens": 1}},
			},
			failedEvent(text, h).and(object{"id": "&tab=raw#../%", "call_id": h, "arguments": object{h: h}}),
			{"type": "decision", "decision": h, "label": text, "reasoning": h, "alternatives": []string{breakOut}, "context_ref": h},
			{"type": "runtime", "kind": text, "value": h},
		}
	}
	metadata := object{"workflow": text, "goal": text, "model": text, "status": "failed", "error": text, breakOut: breakOut, "command": object{"args": []string{text}, "dir": text}}
	w.importRun(metadata.and(object{"id": "base"}), run(text)...)
	w.importRun(metadata.and(object{
		"id": "fork", "base_run_id": "base", "fork_point": object{"event_id": text}, "drift": []object{{"event": 1, "got": text}},
		"edit": object{"output": "more " + text, "model": text, "system": text},
	}), run("more "+text)...)
	w.importRun(metadata.and(object{"id": text, "base_run_id": text, "fork_point": object{"event_id": text}}), run(text)...)
	return len(run(text))
}

func TestBrowserKeepsImportedTextInert(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	text, remote := hostileText(t)
	events := w.importHostile(text, remote)
	s := w.server()
	escaped := url.QueryEscape(breakOut)

	p := w.browse(s.url)
	for _, path := range []string{
		"/", "/?search=" + escaped, "/?status=" + escaped, "/?since=" + escaped, "/runs/last", "/runs/" + url.PathEscape(breakOut), "/" + url.PathEscape(breakOut),
		"/runs/base?event=" + escaped + "&side=" + escaped + "&tab=" + escaped, "/runs/base?with=" + escaped, "/runs/base?with=fork",
	} {
		p.Go(s.url + path)
		p.Sees("body", "<img data-hostile")
		wantInert(t, p)
	}
	p.Go(s.url + "/runs/fork")
	wantAllInert(t, p, "fork", events)
	// An id that holds a query or markup still leads to its event.
	for _, number := range []int{1, 3} {
		p.Click(card("base", number) + " .number")
		inspects(p, "base", number)
		p.Reload()
		inspects(p, "base", number)
	}
	p.Press("f")
	same(t, "the form's first value", text, p.Text("#value"))

	w.ok("export", "fork", "-o", "fork.html")
	w.ok("export", "base", "-o", "base.html")
	s.stop(os.Interrupt)
	p.Go(w.fileURL("base.html"))
	wantInert(t, p)
	p.Go(w.fileURL("fork.html"))
	wantAllInert(t, p, "base", events)
}

func TestBrowserKeepsRecordedTextAndFilesInert(t *testing.T) {
	d := sandboxDesk(t)
	text, remote := hostileText(t)
	const odd = "a#b?c=%41&d +é"
	d.write("system.txt", text)
	d.write("make.sh", "for f in */*.*; do [ -L \"$f\" ] || cat system.txt >> \"$f\"; done; cat system.txt")
	files := []string{breakOut + ".md", breakOut + ".html", odd + ".svg"}
	for _, name := range files {
		d.write(breakOut+"/"+name, `<svg xmlns="http://www.w3.org/2000/svg" data-hostile><image href="`+remote+`/svg"/></svg>`+"\n")
	}
	d.must(os.Symlink(breakOut, d.path(breakOut+"/link")))
	d.ok("record", "--name", "bug", "--", "agent", doing("sh make.sh"), text)
	asking := providertest.New(t, func(providertest.Turn) providertest.Reply {
		return providertest.Reply{Text: text, Calls: []providertest.Call{{ID: breakOut, Name: "shell", Arguments: asJSON(object{text: text})}}}
	})
	d.with(asking.Env()...).ok("fork", "bug", "--at", "2", "--output", "x", "--detached", "--name", "asks")
	server := d.serve()

	p := d.browse(server + "/runs/asks")
	p.Sees("#ending", "needs input", "<img data-hostile")
	wantInert(t, p)
	p.Go(server + "/runs/bug")
	wantAllInert(t, p, "", 2)
	p.Go(server + "/runs/bug?event=2&tab=files")
	p.Click(".entries a", breakOut)
	for _, name := range append([]string{"link"}, files...) {
		p.Click(".crumbs a:nth-of-type(2)")
		p.Click(".entries .name", name)
		p.Sees(".crumbs a:nth-of-type(3)", name)
		p.Sees(".files", "<img data-hostile")
		wantInert(t, p)
	}
	download := browsertest.Eval[string](p, `fetch(document.querySelector(".file-tools [download]").href).then((r) => r.text())`)
	same(t, "the download", d.read(breakOut+"/"+odd+".svg"), download)

	p.Click("#edit-file")
	p.Fill("#value", text)
	p.Fill("[name=name]", "edited")
	wantInert(t, p)
	p.Click(forkButton)
	p.Sees(forkStatus, "ok")
	p.Click("#progress summary")
	p.Sees("#divergence", odd, "<script data-hostile>")
	wantInert(t, p)
	same(t, "the edited file", text+text, d.filesOf("edited")[breakOut+"/"+odd+".svg"])

	d.ok("export", "edited", "-o", "../edited.html")
	p.Go(d.fileURL("../edited.html") + "?side=base&tab=files&event=2")
	p.Sees(".file-change", breakOut)
	wantInert(t, p)
}
