package browsertest

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// faults gathers what a page must never do.
type faults struct {
	mu      sync.Mutex
	origins []string
	found   []string
}

// originOf returns an address's origin. A file is an origin to itself.
func originOf(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	return u.Scheme + "://" + cmp.Or(u.Host, u.Path), nil
}

func (f *faults) allow(address string) error {
	origin, err := originOf(address)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.origins = append(f.origins, origin)
	return err
}

func (f *faults) allows(address string) bool {
	origin, err := originOf(address)
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.HasPrefix(address, "data:") || err == nil && slices.Contains(f.origins, origin)
}

func (f *faults) add(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.found = append(f.found, fmt.Sprintf(format, args...))
}

func (f *faults) list() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.found)
}

// notice runs on the goroutine that reads the browser's messages, so it must not wait for one.
func (p *Page) notice(event any) {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		p.faults.add("uncaught exception: %v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
	case *network.EventRequestWillBeSent:
		if !p.faults.allows(e.Request.URL) {
			p.faults.add("request to another origin: %.300s", e.Request.URL)
		}
	case *page.EventJavascriptDialogOpening:
		p.faults.add("dialog: %s", e.Message)
		go func() {
			_, _ = chromedp.Call(p.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{}) // the test fails anyway
		}()
	}
}

// finish reports the page's faults and, if the test has failed, what the page showed.
func (p *Page) finish() {
	ctx, cancel := context.WithTimeout(p.ctx, 10*time.Second)
	defer cancel()
	// The answer also comes after every fault so far.
	shown, err := chromedp.Run(ctx, chromedp.Evaluate[string]("probe.describe()"))
	for _, fault := range p.faults.list() {
		p.t.Error(fault)
	}
	if !p.t.Failed() {
		return
	}
	if err != nil {
		shown = err.Error()
	}
	p.t.Logf("The page showed:\n%s", shown)
	path := filepath.Join(p.t.ArtifactDir(), "page.png")
	if picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot()); err == nil && save(path, picture) == nil {
		p.t.Logf("go test -artifacts keeps a screenshot: %s", path)
	}
}
