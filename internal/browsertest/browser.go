// Package browsertest drives headless Chromium for tests and benchmarks.
//
// A [Page] acts as a person does, with real mouse and key events, and waits for
// conditions rather than for time. Its test fails on an uncaught exception, a
// dialog, a breach of the Content-Security-Policy, or a request to an origin that
// the test did not open. A test that fails logs what the page showed.
package browsertest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/retake/retake/internal/testenv"
)

// patience turns a wait that will never end into a failure. A busy machine needs far less.
const patience = time.Minute

// A Browser is one Chromium, with a fresh profile, that tests share. The zero
// Browser is ready: it starts with its first page. It is safe for concurrent use.
type Browser struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

// Close ends Chromium, if it was started, and removes its profile. Call it when no page is in use.
func (b *Browser) Close() {
	if b.stop != nil {
		b.stop()
	}
}

// started returns the context of the running browser, or ends the test.
func (b *Browser) started(t testing.TB) context.Context {
	t.Helper()
	program := find(t)
	if b.once.Do(func() { b.start(program) }); b.err != nil {
		t.Fatal(b.err)
	}
	return b.ctx
}

func (b *Browser) start(program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.StartTimeout(patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		// These start more renderers for each window, which take longer than most tests.
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
		// Neither a page nor Chromium itself can look a name up, or reach another machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		// Chromium does not start as root with its sandbox, and everyone else keeps it.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	b.ctx, b.stop = ctx, func() {
		cancel()
		release()
	}
	if err := chromedp.Do(ctx); err != nil {
		b.err = fmt.Errorf("start %s: %w; RETAKE_CHROMIUM can name another browser", program, err)
	}
}

// find returns the path of the browser's program.
func find(t testing.TB) string {
	t.Helper()
	if name := os.Getenv("RETAKE_CHROMIUM"); name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Fatalf("RETAKE_CHROMIUM names no program: %v", err)
		}
		return path
	}
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		found, _ := exec.LookPath(name) // empty if there is none
		path = cmp.Or(path, found)
	}
	if path == "" {
		testenv.Missing(t, "Chromium is not installed: put it on PATH, or name it in RETAKE_CHROMIUM")
	}
	return path
}
