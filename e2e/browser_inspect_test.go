package e2e

import (
	"os"
	"testing"

	"github.com/retake/retake/internal/browsertest"
)

func TestBrowserInspectsEachSection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.importTeapot()
	p := w.browse(w.serve() + "/runs/teapot")

	p.SeesAll("#inspector summary b", "New in this call", "Response", "Earlier messages", "System prompt", "Tools", "Parameters")
	p.SeesAll(".message .text:not(:has(img))", "Have you this teapot?")
	p.Until(`document.querySelector(%s).naturalWidth === 3`, section("new")+" img")
	p.Sees(section("response")+" .thinking", "That is the blue one.")
	p.SeesAll(section("response")+" :is(em, td)", "look", "POT-1", "blue")
	p.Sees(section("response")+" .tool_use", "calls stock", `"sku": "POT-1"`)
	p.Sees(".facts", "claude-sonnet-4-6", "31,000 in (30,000 read from the cache), 200 out", "$0.015", "msg_teapot", "1.0s, from 2025-06-15 15:06:40")
	p.Sees("#strip", "30k cached", "1.0k in", "200 out", "1.0s model", "4.0s tools")
	for key, texts := range map[string][]string{
		"history": {"Good morning.", "How can I help?"}, "tools": {"stock", "Counts what is left.", `"type": "object"`}, "parameters": {`"max_tokens": 512`},
	} {
		p.Click(section(key) + " > summary")
		p.Sees(section(key)+" > .body", texts...)
	}
	p.Click(section("system") + " > summary")
	p.SeesAll(section("system")+" strong", "fictional")

	hash := w.ok("show", "teapot", "1", "--json").get("request_hash").Str
	same(t, "the copied hash", hash, p.Copied(func() { p.Click(".facts button", hash) }))
	openTab(p, "Raw")
	for part, label := range map[string]string{"request": "Copy: Request", "response": "Copy: Response"} {
		raw := w.ok("show", "teapot", "1", "--raw", part).stdout
		p.Sees(section("raw-"+part), raw[:40])
		same(t, "the copied "+part, raw, p.Copied(func() { p.Click(`[aria-label="` + label + `"]`) }))
	}
	openTab(p, "Files")
	p.Sees(".files", "recorded without its files")

	openTab(p, "Event")
	p.Click(card("", 2))
	p.SeesAll(section("result")+" .m-key", `"left"`, `"sku"`)
	p.SeesAll(".card.failed .number", "3", "5")
	p.Click("#next-trouble", "2 errors")
	selects(p, "", 3)
	p.Sees(".section.red", "Error", "the till is closed")
	p.Click(`.lane [data-jump="1"]`)
	p.Sees(section("system")+" strong", "fictional") // still as the reader left it
}

func TestBrowserKeepsItsStateInTheAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	at := int(w.ok("demo", "--json").get("fork.fork_point.number").Int())
	base, fork := w.eventIDs("demo-run"), w.eventIDs("demo-fork")
	server := w.serve()
	p := w.browse(server + "/runs/demo-fork")
	selects(p, "fork", at)

	last := "/runs/demo-fork?event=" + base[len(base)-1] + "&side=base"
	p.Click(card("base", len(base)))
	p.At(last)
	openTab(p, "Raw")
	p.At(last + "&tab=raw")
	p.Reload()
	selects(p, "base", len(base))
	p.Sees(".tabs [aria-current]", "Raw")
	p.Click(card("fork", at+1))
	p.At("/runs/demo-fork?event=" + fork[at] + "&side=fork&tab=raw")
	inspects(p, "fork", at+1)

	p.Back()
	selects(p, "base", len(base))
	p.Back()
	p.Sees(".tabs [aria-current]", "Event")
	p.Back()
	p.At("/runs/demo-fork")
	selects(p, "fork", at)

	p.Go(server + "/runs/demo-fork?event=" + base[3] + "&side=base")
	selects(p, "base", 4) // in the shared start, which opens
	p.Go(server + "/runs/demo-fork?event=moth")
	p.Sees("#stray", "moth")
	selects(p, "fork", at)
	p.Go(server + "/runs/moth")
	p.Sees("main", "No such run", "moth")
	p.Click(".recent a", "demo-run")
	selects(p, "", 1)

	const paper = "getComputedStyle(document.body).backgroundColor"
	light := browsertest.Eval[string](p, paper)
	p.Click("#theme")
	p.Reload()
	dark := browsertest.Eval[string](p, paper)
	p.Click("#theme")
	p.Until(paper+" === %s", light)
	p.SetTheme(browsertest.Dark)
	if p.Until(paper+" === %s", dark); dark == light {
		t.Errorf("both themes have the background %s", dark)
	}
}

// importOrders stores "orders", and a fork "refund" of it at event 2 whose rows are
// the same at 1, 3 and 5, and whose event 4 fails.
func (w *world) importOrders() {
	w.t.Helper()
	ask, note, done := askingEvent("gpt-5.2", "Order mugs.", "stock"), toolEvent("note", "a needle"), toolEvent("close", "closed")
	w.importRun(object{"id": "orders"}, ask, toolEvent("stock", "four"), note, toolEvent("order", "order 17"), done, toolEvent("mail", "sent"))
	w.importRun(object{"id": "refund", "base_run_id": "orders", "fork_point": object{"event_id": "e2"}, "edit": object{"output": "none"}},
		ask, toolEvent("stock", "none"), note, failedEvent("order", "sold out"), done, toolEvent("mail", "another needle"))
}

func TestBrowserObeysEveryKeyInItsHelp(t *testing.T) {
	w, _ := shopWorld(t)
	w.importOrders()
	p := w.browse(w.serve() + "/runs/refund")

	p.Press("?")
	p.SeesAll("#help kbd", "j", "k", "/", "f", "e", "d", "n", "p", "h", "l", "[", "]", "Ctrl", "Enter", "Esc", "?")
	p.Press("j" + browsertest.Escape)
	p.SeesNo("#help")
	selects(p, "fork", 2)

	for _, step := range []struct {
		keys, side string
		number     int
	}{
		{"j", "fork", 3}, {"h", "base", 3}, {"kk", "base", 1}, {"kl", "fork", 1}, {"n", "fork", 2}, {"nn", "fork", 6},
		{"jp", "fork", 4}, {"hd", "fork", 2}, {"e", "fork", 4},
	} {
		p.Press(step.keys)
		selects(p, step.side, step.number)
	}
	for _, step := range [][2]string{{"]", "Diff"}, {"]", "Files"}, {"[", "Diff"}, {"[[", "Raw"}, {"]", "Event"}} {
		p.Press(step[0])
		p.Sees(".tabs [aria-current]", step[1])
	}

	p.Press("/NEEDLE" + browsertest.Enter)
	selects(p, "fork", 6)
	p.SeesAll("#found", "3 of 3")
	p.Press(browsertest.Enter)
	selects(p, "base", 3)
	p.Press(browsertest.Escape + "kf")
	p.SeesAll("#search, #value:focus", "NEEDLE", "four")
	p.Press("jk")
	p.Sees("#value", "jk")
	p.Press(browsertest.Escape)
	p.SeesNo("#value:focus")
	p.Fill("#value", "five")
	p.PressCtrl(browsertest.Enter)
	p.Sees("#divergence ins", "five")
	p.Sees(forkStatus + ":not(.running)")

	p.Resize(390, 800)
	p.Click(card("fork", 2))
	inspects(p, "fork", 2)
	p.Press(browsertest.Escape)
	p.SeesNo("#inspector")
}

func TestBrowserOpensAnExportWithNoServer(t *testing.T) {
	d := newDesk(t)
	d.importTeapot()
	d.importOrders()
	d.recordOrder()
	s := d.server()
	p := d.browse(s.url)
	for _, run := range []string{"teapot", "refund", "bug"} {
		p.Go(s.url + "/runs/" + run)
		p.Click("#export-menu summary")
		p.Sees("#export-menu a:first-child", "HTML")
		d.write(run+".html", s.get(200, browsertest.Eval[string](p, `document.querySelector("#export-menu a").getAttribute("href")`)).stdout)
	}
	s.stop(os.Interrupt)

	p.Go(d.fileURL("teapot.html"))
	p.Sees(".bar", "offline copy")
	unfold(p)
	inspects(p, "", 1, "Have you this teapot?", "Good morning.", "That is the blue one.", "Counts what is left.", "You keep a fictional shop.", "$0.015")
	p.Until(`document.querySelector("#inspector img").naturalWidth === 3`)
	p.Press("e")
	inspects(p, "", 3, "the till is closed")
	p.Press("/stamps" + browsertest.Enter)
	selects(p, "", 5)
	p.Reload()
	selects(p, "", 5)
	p.Back()
	selects(p, "", 3)
	p.SeesNo("#open-fork, .actions")
	p.Audit()

	p.Go(d.fileURL("refund.html"))
	p.SeesAll(".head :is(.role, .id)", "BASE", "orders", "FORK", "refund")
	p.Sees("#divergence", "Forked at event 2", "four", "none")
	p.Press("nh")
	inspects(p, "base", 4, "order 17")
	p.Click(".sides [data-to=fork]")
	inspects(p, "fork", 4, "sold out")
	openTab(p, "Diff")
	p.Sees("#inspector del", "order 17")
	p.Audit()
	p.Go(d.fileURL("refund.html") + "?event=e1&side=base")
	selects(p, "base", 1)

	p.Go(d.fileURL("bug.html") + "?event=4&tab=files")
	p.Sees(".file-change", "order.txt", "four")
}
