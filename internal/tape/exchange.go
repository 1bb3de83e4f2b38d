package tape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

var errDiverged = errors.New("this request is not in the recording, and no provider was called; the difference is shown when the command ends")

// Transport adapts the exchange operation to HTTP. A request's URL path is
// taken as its endpoint, with or without /v1. Live requests go to next.
func (t *Tape) Transport(p run.Provider, next http.RoundTripper) http.RoundTripper {
	return transport{t, p, next}
}

type transport struct {
	tape     *Tape
	provider run.Provider
	next     http.RoundTripper
}

// A request is one that the agent made, read whole.
type request struct {
	*http.Request
	route  route
	format run.Format
	// sent is the body as it came, and body the same decoded.
	sent, body []byte
	started    time.Time
	// done must be called once the exchange has ended. Further calls do nothing.
	done func()
}

func (tr transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t := tr.tape
	done, ok := t.admit()
	if !ok {
		return nil, errors.New("the run has ended")
	}
	q, err := readRequest(tr.provider, req)
	var recorded *entry
	var call *liveCall
	if err == nil {
		q.done = done
		recorded, call, err = t.decide(q)
	} else if req.Context().Err() == nil {
		t.opts.Warn(fmt.Sprintf("%s %s was refused: %v", req.Method, req.URL.Path, err))
	}
	if call != nil {
		return call.send(tr.next)
	}
	defer done()
	if err != nil {
		r := wire.Refusal(tr.provider, err.Error())
		return wholeResponse(req, r.Status, r.Header, r.Body), nil
	}
	return t.play(req, recorded.event)
}

// admit counts an exchange as under way until done is called, unless the run has ended.
func (t *Tape) admit() (done func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.finished {
		return nil, false
	}
	t.exchanges.Add(1)
	t.busy.Add(1)
	return sync.OnceFunc(func() {
		t.answered.Add(1)
		t.busy.Add(-1)
		t.exchanges.Done()
	}), true
}

func readRequest(p run.Provider, req *http.Request) (*request, error) {
	endpoint := wire.Endpoint(req.URL.Path)
	q := &request{
		Request: req, format: wire.FormatOf(req.Method, endpoint), started: time.Now(),
		route: route{p, req.Method, endpoint + scrubQuery(req.URL.RawQuery)},
	}
	if req.Body == nil {
		return q, nil
	}
	defer req.Body.Close()
	var err error
	if q.sent, err = readBody(req.Body, req.ContentLength); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	q.body = q.sent
	if encoded, ok := decoder(req.Header, io.NopCloser(bytes.NewReader(q.sent))); ok && len(q.sent) > 0 {
		defer encoded.Close()
		if q.body, err = readBody(encoded, -1); err != nil {
			return nil, fmt.Errorf("decode the request (%s): %w", req.Header.Get("Content-Encoding"), err)
		}
	}
	return q, nil
}

// decide says how a request is answered: from the log, by the provider, or with an error.
func (t *Tape) decide(q *request) (*entry, *liveCall, error) {
	ctx := q.Context()
	raw := wire.Relocate(q.body, t.opts.Moves)
	t.mu.Lock()
	defer t.mu.Unlock()
	body := t.scanner.Scan(q.format, raw)
	links := t.ledger.resolve(body)
	if t.log == nil {
		return nil, t.goLive(q, body, links), nil
	}
	if t.err != nil {
		return nil, nil, t.err
	}
	en, err := t.take(ctx, q.route, body, links)
	if err != nil {
		return nil, nil, t.fail(err)
	}
	if en != nil {
		t.settle(links)
		en.enter(&t.ledger, originOf(body, links))
		t.progress = time.Now()
		return en, nil, t.fail(t.reachAt(ctx, en))
	}
	if t.journal == nil {
		t.noteMiss(q.route, asRecorded(body, links), false)
		t.diverge()
		return nil, nil, errDiverged
	}
	if !isClosed(t.live) {
		if err := t.passEdit(ctx, q.route, body, links); err != nil {
			return nil, nil, err
		}
		links = t.ledger.resolve(body)
	}
	return nil, t.goLive(q, body, links), nil
}

// passEdit returns nil once a fork's edit is in force, be it by this request or another.
func (t *Tape) passEdit(ctx context.Context, r route, body *wire.Body, links []link) error {
	place := t.placeInBase(r, body)
	if !isClosed(t.diverged) && t.reachesEdit(place, links) {
		return t.fail(t.reachWhile(ctx, func(run.AppliedEdit) bool { return true }))
	}
	t.noteMiss(r, asRecorded(body, links), place > 0)
	if t.awaitEdit(ctx, place > 0); !isClosed(t.live) {
		return errDiverged
	}
	return nil
}

// settle marks the linked calls as answered, and returns those new to the run.
func (t *Tape) settle(links []link) (news []link) {
	for _, k := range t.ledger.settle(links) {
		switch {
		case k.call.recorded == nil:
			news = append(news, k)
		case !k.call.recorded.event.Tool.Unanswered:
			t.log.unplayed--
		}
	}
	return news
}

// fail ends the run's use of the log if err is not nil, and returns err.
func (t *Tape) fail(err error) error {
	if err != nil && t.err == nil {
		t.err = err
		t.diverge()
	}
	return err
}

func wholeResponse(req *http.Request, status int, header http.Header, body []byte) *http.Response {
	header.Set("Content-Length", strconv.Itoa(len(body)))
	return &http.Response{
		Request: req, StatusCode: status, Status: strconv.Itoa(status) + " " + http.StatusText(status),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}
