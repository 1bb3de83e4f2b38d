package e2e

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/browsertest"
)

// tour shows each kind of page and tab, and calls look at each. The pages that
// need a server of their own are audited by the tests that start one.
func tour(d *desk, width int64, look func(*browsertest.Page)) {
	d.t.Helper()
	long := strings.Repeat("unbroken", 8)
	d.importTeapot()
	d.write("shop/"+long+".go", "package shop\n\n// Mugs is "+long+".\nconst Mugs = \"four\"\n")
	d.record("bug", "cat shop/*.go", "echo 'var Pots = 1' | tee -a shop/*.go", "echo {last}")
	d.ok("fork", "bug", "--at", "4", "--output", long, "--detached", "--name", long)
	d.ok("demo", "--no-serve")
	w, _ := d.paced()
	s := w.server()
	s.post(202, "/api/runs/bug/fork", `{"at":2,"error":"down","detached":true,"name":"live"}`)

	p := w.browse(s.url)
	p.Resize(width, 844)
	for _, stop := range []struct{ path, click, then string }{
		{"/", "", listedRuns},
		{"/?search=mugs", "", "mark"},
		{"/runs/moth", "", ".recent"},
		{"/runs/teapot", "#export-menu summary", ".popup a"},
		{"/runs/teapot?event=1", "", section("tools") + " .offer"},
		{"/runs/teapot?event=3", "", ".section.red"},
		{"/runs/bug?event=3&tab=raw", "", section("raw-response")},
		{"/runs/bug?event=4&tab=files", "", ".file-change .change"},
		{"/runs/bug?event=4&tab=files&path=shop/" + long + ".go", "", "#edit-file"},
		{"/runs/bug?event=4&tab=fork", forkButton, formAlert},
		{"/runs/demo-run?event=16&tab=fork", "", ".options"},
		{"/runs/demo-fork", "#shared > summary", "#shared .row"},
		{"/runs/demo-fork?event=9&tab=diff", "", "#inspector .m-ins mark"},
		{"/runs/" + long, "#compare-menu summary", "#resume"},
		{"/runs/live", "", "[data-cancel]"},
	} {
		p.Go(s.url + stop.path)
		if stop.click != "" {
			p.Click(stop.click)
		}
		if strings.Contains(stop.path, "event=") {
			unfold(p)
		}
		p.Sees(stop.then)
		look(p)
	}
	p.Press("?")
	p.Sees("#help")
	look(p)
}

func TestBrowserPagesPassAxeInBothThemes(t *testing.T) {
	tour(newDesk(t), 1440, (*browsertest.Page).Audit)
}

const phoneWidth = 390

// wantNarrow fails the test if the page is too wide for a phone.
func wantNarrow(t *testing.T, p *browsertest.Page) {
	t.Helper()
	// Code and tables may scroll in boxes of their own. The page's frame may not, nor hide what does not fit.
	wide := browsertest.Eval[[]string](p, `[
		...[...document.querySelectorAll("html, body, main, .bar, .summary, #events, #inspector, .tabs, .content, dialog")].filter((e) => e.scrollWidth > e.clientWidth + 1),
		...[...document.querySelectorAll("html, button, input, select, textarea, .button, .popup")].filter((e) => e.checkVisibility() && e.getBoundingClientRect().right > %s + 1),
	].map((e) => e.cloneNode().outerHTML.slice(0, 100) + " " + e.scrollWidth)`, phoneWidth)
	if len(wide) > 0 {
		t.Errorf("%s is too wide in %q", p.Address(), wide)
	}
}

func TestBrowserPagesFitAPhone(t *testing.T) {
	tour(newDesk(t), phoneWidth, func(p *browsertest.Page) {
		wantNarrow(t, p)
		if address := p.Address(); strings.HasSuffix(address, "mugs") || strings.HasSuffix(address, "demo-fork") || strings.HasSuffix(address, "teapot?event=1") {
			p.Audit() // where a phone's layout differs most
		}
	})
}
