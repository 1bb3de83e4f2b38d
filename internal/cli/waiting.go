package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	tick = 250 * time.Millisecond
	// waitingWidth is more than any text that showWaiting writes.
	waitingWidth = 24
)

// showWaiting keeps a clock on the terminal's last line, whenever the next event
// is a second or more in coming, until done is called.
func (a *app) showWaiting() (done func()) {
	stop, ticker := make(chan struct{}), time.NewTicker(tick)
	var ended sync.WaitGroup
	a.onErr(a.clearWaiting)
	ended.Go(func() {
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				a.onErr(a.clearWaiting)
				return
			case <-ticker.C:
				a.onErr(func() {
					if quiet := time.Since(a.lastSaid); quiet >= time.Second {
						a.waiting = true
						fmt.Fprintf(a.Err, "\r    waiting… %s ", quiet.Truncate(time.Second))
					}
				})
			}
		}
	})
	return func() {
		close(stop)
		ended.Wait()
	}
}

// clearWaiting makes room for a message. It needs errMu held.
func (a *app) clearWaiting() {
	if a.waiting {
		fmt.Fprint(a.Err, "\r"+strings.Repeat(" ", waitingWidth)+"\r")
	}
	a.lastSaid, a.waiting = time.Now(), false
}

// onErr runs write with stderr to itself.
func (a *app) onErr(write func()) {
	a.errMu.Lock()
	defer a.errMu.Unlock()
	write()
}
