package tape

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// tailWait is how long a stream's last events are held for the rest of it.
const tailWait = 250 * time.Millisecond

const chunkSize = 16 << 10

var (
	errHungUp     = errors.New("the agent hung up before the reply was complete")
	errUnfinished = errors.New("the provider ended its stream before the final event")
)

// A relay passes a reply on as it arrives, and calls end before the reader can
// see that the reply is complete.
//
// For a stream that is earlier than the end of the body: an SDK returns at the
// final event, and some agents act on the one that gives the stop reason. So
// those are held back for a moment, while the rest arrives.
type relay struct {
	mu      sync.Mutex
	source  io.ReadCloser
	end     func(body []byte, err error)
	stream  bool
	watched bool
	watcher wire.StreamWatcher
	// seen is how far the stream has come, and waited how far when it was last held.
	seen, waited wire.Ending

	got  []byte
	sent int
	// reading is set while a read of the source that was given up on is under way.
	reading chan chunk
	ended   bool
	// err is what the reader gets after got.
	err error
}

type chunk struct {
	data []byte
	err  error
}

func newRelay(resp *http.Response, f run.Format, end func([]byte, error)) *relay {
	stream := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	r := &relay{
		source: resp.Body, end: end, stream: stream, watcher: wire.StreamWatcher{Format: f},
		watched: stream && f != run.FormatPlain && resp.StatusCode == http.StatusOK,
	}
	if resp.ContentLength >= 0 {
		r.got = make([]byte, 0, min(resp.ContentLength, maxBody)+1)
	}
	return r
}

func (r *relay) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.sent == len(r.got) && !r.ended {
		r.advance()
	}
	if r.sent < len(r.got) {
		n := copy(p, r.got[r.sent:])
		r.sent += n
		return n, nil
	}
	if r.err == nil { // too large to record, but the agent still gets it
		return r.source.Read(p)
	}
	return 0, r.err
}

func (r *relay) Close() error {
	err := r.source.Close() // first, which ends a Read that is waiting
	r.abandon()
	return err
}

// abandon ends a reply that nobody will read to its end.
func (r *relay) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.finish(errHungUp)
	}
}

// readAll reads the reply to its end before any of it is passed on.
func (r *relay) readAll() {
	for !r.ended {
		r.advance()
	}
}

func (r *relay) advance() {
	r.fill(nil)
	if r.ended || r.seen == r.waited {
		return
	}
	timeout := time.NewTimer(tailWait)
	defer timeout.Stop()
	for !r.ended && r.fill(timeout.C) { //nolint:revive // fill does the work
	}
	if r.waited = r.seen; !r.ended && r.seen == wire.Closed {
		r.finish(io.EOF) // the provider keeps the connection open, with nothing more to say
	}
}

// fill reads from the source once. It returns false if timeout came first.
func (r *relay) fill(timeout <-chan time.Time) bool {
	from := len(r.got)
	var err error
	if timeout == nil && r.reading == nil {
		if from == cap(r.got) {
			r.got = slices.Grow(r.got, chunkSize)
		}
		var n int
		n, err = r.source.Read(r.got[from:cap(r.got)])
		r.got = r.got[:from+n]
	} else {
		select {
		case c := <-r.readAside():
			r.got, err, r.reading = append(r.got, c.data...), c.err, nil
		case <-timeout:
			return false
		}
	}
	if r.watched {
		r.seen = r.watcher.Feed(r.got[from:])
	}
	switch {
	case len(r.got) > maxBody:
		r.ended, r.err = true, err
		r.end(nil, errTooLarge)
	case err != nil:
		r.finish(err)
	}
	return true
}

func (r *relay) readAside() <-chan chunk {
	if r.reading == nil {
		r.reading = make(chan chunk, 1)
		go func(to chan<- chunk) {
			data := make([]byte, chunkSize)
			n, err := r.source.Read(data)
			to <- chunk{data[:n], err}
		}(r.reading)
	}
	return r.reading
}

func (r *relay) finish(err error) {
	r.ended, r.err = true, err
	switch {
	case r.seen == wire.Closed:
		r.err = io.EOF
		r.end(r.got, nil)
	case !errors.Is(err, io.EOF):
		r.end(r.got, err)
	case r.watched && r.seen == wire.Open:
		r.end(r.got, errUnfinished)
	default:
		r.end(r.got, nil)
	}
}
