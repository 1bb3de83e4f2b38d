package investigator

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v93/github"
)

const (
	// maxWait is the longest that a request waits for a rate limit to lift.
	maxWait = 90 * time.Second
	// maxAttempts bounds how often one request is sent.
	maxAttempts = 3
)

// A pacer keeps to GitHub's rate limits: once one is met, no request is sent
// until it lifts, since GitHub may ban a client that keeps asking.
type pacer struct {
	now   func() time.Time
	sleep func(context.Context, time.Duration) error

	mu    sync.Mutex
	lifts time.Time
}

// do calls send, and again after a rate limit that lifts soon enough.
func (p *pacer) do(ctx context.Context, send func() (*github.Response, error)) error {
	for attempt := 0; ; attempt++ {
		p.mu.Lock()
		lifts := p.lifts
		p.mu.Unlock()
		wait := lifts.Sub(p.now())
		deadline, bounded := ctx.Deadline()
		if attempt == maxAttempts || wait > maxWait || wait > 0 && bounded && time.Until(deadline) < wait {
			return fmt.Errorf("GitHub's rate limit is reached: it resets at %s", lifts.UTC().Format(time.RFC3339))
		}
		if wait > 0 {
			if err := p.sleep(ctx, wait); err != nil {
				return err
			}
		}

		resp, err := send()
		if err == nil || resp == nil {
			return err
		}
		lifts, limited := p.limit(resp, err, attempt)
		if !limited {
			return err
		}
		p.mu.Lock()
		if lifts.After(p.lifts) {
			p.lifts = lifts
		}
		p.mu.Unlock()
	}
}

// limit reports whether a failure is a rate limit, and when to try again, by the
// rules of https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api.
func (p *pacer) limit(resp *github.Response, err error, attempt int) (time.Time, bool) {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return time.Time{}, false
	}
	now := p.now()
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		return now.Add(time.Duration(seconds) * time.Second), true
	}
	if reset := resp.Rate.Reset.Time; resp.Header.Get(github.HeaderRateRemaining) == "0" && !reset.IsZero() {
		// The reset is by GitHub's clock, in whole seconds.
		there, err := http.ParseTime(resp.Header.Get("Date"))
		if err != nil {
			there = now
		}
		return now.Add(max(reset.Sub(there), 0) + time.Second), true
	}
	limited := resp.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(err.Error()), "rate limit")
	return now.Add(time.Minute << attempt), limited
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
