package browsertest

import (
	"fmt"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Keys for [Page.Press] that have no letter.
const (
	Enter  = kb.Enter
	Escape = kb.Escape
	Down   = kb.ArrowDown
	Left   = kb.ArrowLeft
)

// Click clicks the element that [Page.Sees] would find, once it is in view, is
// still, and has nothing over it.
func (p *Page) Click(selector string, texts ...string) {
	p.t.Helper()
	p.Hold(selector, texts...)()
}

// Hold is the first half of a Click. It returns the second, which lets the button go.
func (p *Page) Hold(selector string, texts ...string) (release func()) {
	p.t.Helper()
	what := fmt.Sprintf("click %s with %q", selector, texts)
	at := await[[2]float64](p, what, script("probe.aim(probe.find(%s, %s))", selector, append([]string{}, texts...)))
	send := func(event input.DispatchMouseEventType) {
		p.t.Helper()
		run(p, what, chromedp.MouseEvent(event, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	}
	send(chromedp.MousePressed)
	return func() { send(chromedp.MouseReleased) }
}

// ScrollTo brings a visible element to the middle of the box that scrolls it.
func (p *Page) ScrollTo(selector string) {
	p.t.Helper()
	await[any](p, "scroll to "+selector, script(`void probe.find(%s, []).scrollIntoView({block: "center"})`, selector))
}

// Press presses a key of a US keyboard for each character.
func (p *Page) Press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		// A keyboard's text comes with the key going down, and so a shortcut can keep it from being typed.
		down.Text = events[1].Text
		call(p, input.DispatchKeyEvent, *down)
		call(p, input.DispatchKeyEvent, *up)
	}
}

// PressCtrl is Press with Ctrl held.
func (p *Page) PressCtrl(keys string) {
	p.t.Helper()
	run(p, fmt.Sprintf("press Ctrl and %q", keys), chromedp.KeyEvent(keys, chromedp.KeyModifiers(kb.ModifierCtrl)))
}

// Fill clicks a field and pastes text over what it holds.
func (p *Page) Fill(selector, text string) {
	p.t.Helper()
	p.Click(selector)
	Eval[any](p, "document.activeElement.select()")
	if text == "" {
		p.Press(kb.Delete)
	} else {
		call(p, input.InsertText, input.InsertTextParams{Text: text})
	}
}

// Choose picks the option of a select element that has this value.
func (p *Page) Choose(selector, value string) {
	p.t.Helper()
	await[any](p, fmt.Sprintf("choose %q in %s", value, selector), script("probe.choose(probe.find(%s, []), %s)", selector, value))
}

// Copied runs an action that copies, and returns what the clipboard then holds.
// Pages share the clipboard, so only one test at a time may copy.
func (p *Page) Copied(action func()) string {
	p.t.Helper()
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(p.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: name}, Setting: browser.PermissionSettingGranted,
			BrowserContextID: chromedp.FromContext(p.ctx).BrowserContextID,
		})
		p.must("allow "+name, err)
	}
	Eval[any](p, `navigator.clipboard.writeText("")`)
	action()
	return await[string](p, "read the clipboard", "probe.clipboard()")
}
