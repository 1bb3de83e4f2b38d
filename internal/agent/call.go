package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

const (
	// maxAttempts and firstWait are as in the providers' SDKs. The wait doubles.
	maxAttempts = 3
	firstWait   = 500 * time.Millisecond
	// maxWait is the longest Retry-After that is worth waiting for.
	maxWait = 2 * time.Minute
)

// A reply is a model's answer to one request.
type reply struct {
	wire.Response
	status int // 0 if no answer came
	header http.Header
	body   []byte
}

// call sends a request until it gets a whole reply, or a failure that will not pass.
//
// It retries by the SDKs' rules, but in their stead: they give up on a stream
// that has begun, and would sit through every recorded wait again in a replay.
func (c *client) call(ctx context.Context, body []byte) (reply, error) {
	for attempt := 1; ; attempt++ {
		c.live.Store(false)
		r, err := c.attempt(ctx, body)
		if err == nil {
			return r, nil
		}
		if ctx.Err() != nil {
			return r, ctx.Err()
		}
		wait := r.retryAfter(firstWait << (attempt - 1))
		switch {
		case errors.Is(err, errOffline), errors.Is(err, errNoReply), !r.mayPass():
			return r, fmt.Errorf("call %s: %w", c.model, c.redact(err))
		case wait > maxWait:
			return r, fmt.Errorf("call %s: %w (the provider asks for a wait of %s)", c.model, c.redact(err), wait.Round(time.Second))
		case attempt == maxAttempts:
			return r, fmt.Errorf("call %s, tried %d times: %w", c.model, attempt, c.redact(err))
		case c.live.Load():
			select {
			case <-ctx.Done():
				return r, ctx.Err()
			case <-time.After(wait):
			}
		}
	}
}

var errNoReply = errors.New("the server's answer is not a model's reply: check the base URL")

func (c *client) attempt(ctx context.Context, body []byte) (reply, error) {
	var resp *http.Response
	err := c.post(ctx, body, &resp)
	if resp == nil {
		return reply{}, cmp.Or(err, errNoReply)
	}
	defer resp.Body.Close()
	// An SDK's error for a status is passed over: it repeats the URL and the whole body.
	r := reply{status: resp.StatusCode, header: resp.Header}
	r.body, err = io.ReadAll(resp.Body)
	r.Response = wire.ReadResponse(&run.Exchange{Format: c.model.Format, Status: r.status, Header: r.header, Response: r.body})
	watcher := wire.StreamWatcher{Format: c.model.Format}
	switch ending := watcher.Feed(r.body); {
	case r.status == http.StatusUnauthorized:
		return r, fmt.Errorf("%s (HTTP 401): check %s", r.Error, providerOf(c.model.Provider()).KeyVar)
	case r.status >= http.StatusMultipleChoices:
		return r, fmt.Errorf("%s (HTTP %d)", cmp.Or(r.Error, "the server redirects: correct the base URL"), r.status)
	case r.Error != "":
		return r, errors.New(r.Error)
	case ending == wire.Closed:
		return r, nil
	case err != nil:
		return r, fmt.Errorf("the reply broke off: %w", err)
	case ending == wire.Closing, r.isWhole() && (r.StopReason != "" || len(r.Content) > 0):
		return r, nil
	case r.isWhole(), bytes.HasPrefix(bytes.TrimSpace(r.body), []byte("<")):
		return r, errNoReply
	}
	return r, errors.New("the reply ended before it was complete")
}

// isWhole reports whether the server sent one JSON value, and no stream.
func (r reply) isWhole() bool { return json.Valid(r.body) }

// events yields the data of a streamed reply's events, or the whole reply.
func (r reply) events() iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		if r.isWhole() {
			yield(gjson.ParseBytes(r.body))
			return
		}
		// The last event may lack its blank line.
		stream := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(bytes.NewReader(slices.Concat(r.body, []byte("\n\n"))))})
		for stream.Next() {
			if data := stream.Event().Data; json.Valid(data) && !yield(gjson.ParseBytes(data)) {
				return
			}
		}
	}
}

// mayPass reports whether a failed request may succeed if it is sent again.
func (r reply) mayPass() bool {
	if should, err := strconv.ParseBool(r.header.Get("X-Should-Retry")); err == nil {
		return should
	}
	var cause gjson.Result
	for event := range r.events() {
		for _, v := range []gjson.Result{event.Get("error"), event.Get("response.error"), event} {
			if v.Get("message").Type == gjson.String {
				cause = v
				break
			}
		}
	}
	names := func(kinds ...string) bool {
		return slices.Contains(kinds, cause.Get("type").Str) || slices.Contains(kinds, cause.Get("code").Str)
	}
	status := r.status
	if status < http.StatusMultipleChoices {
		status = int(cause.Get("code").Int()) // gateways put a status within the stream
	}
	switch {
	case names("insufficient_quota", "billing_error"):
		return false
	case status >= http.StatusMultipleChoices:
		return status == http.StatusRequestTimeout || status == http.StatusConflict ||
			status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	}
	return !names("invalid_request_error", "context_length_exceeded", "invalid_prompt", "request_too_large",
		"authentication_error", "permission_error", "not_found_error")
}

// retryAfter returns the wait that the provider asks for, or else fallback.
func (r reply) retryAfter(fallback time.Duration) time.Duration {
	after := r.header.Get("Retry-After")
	for _, text := range []string{r.header.Get("Retry-After-Ms") + "ms", after + "s"} {
		if wait, err := time.ParseDuration(text); err == nil {
			return wait
		}
	}
	if at, err := http.ParseTime(after); err == nil {
		return time.Until(at)
	}
	return fallback
}
