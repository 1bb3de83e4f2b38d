package browsertest

import (
	"context"
	"errors"
	"fmt"

	"github.com/chromedp/chromedp"
)

// Sees waits until one of the visible elements that match a selector shows all
// the texts. Runs of white space count as one space, and a field shows its value.
func (p *Page) Sees(selector string, texts ...string) {
	p.t.Helper()
	await[any](p, fmt.Sprintf("see %s with %q", selector, texts), script("probe.find(%s, %s) && null", selector, append([]string{}, texts...)))
}

// SeesAll waits until the visible elements that match a selector show exactly these texts, in order.
func (p *Page) SeesAll(selector string, texts ...string) {
	p.t.Helper()
	await[any](p, fmt.Sprintf("see %s as %q", selector, texts), script("probe.equal(probe.texts(%s), %s)", selector, append([]string{}, texts...)))
}

// SeesNo waits until no visible element matches a selector.
func (p *Page) SeesNo(selector string) {
	p.t.Helper()
	p.SeesAll(selector)
}

// Text waits for a visible element that matches a selector, and returns what it shows.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return await[string](p, "read "+selector, script("probe.textOf(probe.find(%s, []))", selector))
}

// At waits until the address, from its path on, is the one given.
func (p *Page) At(path string) {
	p.t.Helper()
	await[any](p, "be at "+path, script("probe.equal(location.pathname + location.search, %s)", path))
}

// Until waits until a JavaScript expression is truthy. Each %s in it stands for an argument, as JSON.
func (p *Page) Until(expression string, args ...any) {
	p.t.Helper()
	expression = script(expression, args...)
	await[any](p, "wait for "+expression, "probe.equal(Boolean("+expression+"), true)")
}

// await tries an expression at every frame, in whatever document the window comes
// to hold, and returns its value once it does not throw.
func await[T any](p *Page, what, expression string) T {
	p.t.Helper()
	type attempt struct {
		Value   T      `json:"value"`
		Problem string `json:"problem"`
	}
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	problem := "the page does not answer"
	for ctx.Err() == nil {
		a, err := chromedp.Run(ctx, chromedp.Evaluate[attempt]("probe.retry(() => "+expression+")", chromedp.EvalAwaitPromise))
		_, thrown := errors.AsType[*chromedp.ExceptionError](err)
		switch {
		case thrown:
			p.must(what, err)
		case err == nil && a.Problem == "":
			return a.Value
		case err == nil:
			problem = a.Problem
		}
		// Any other error is that of a document that has given way to the next.
	}
	p.t.Fatalf("%s: %s", what, problem)
	panic("unreachable")
}
