package tape

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// hangUpMargin is how much longer than it did when recorded an agent may take to hang up.
const hangUpMargin = 2 * time.Second

// play answers a request with a recorded exchange, which ends as it ended then.
func (t *Tape) play(req *http.Request, e run.Event) (*http.Response, error) {
	x := e.Exchange
	ending := brokenEnding{ctx: req.Context(), cause: errors.New("as recorded: " + x.Error)}
	if x.Fault == run.FaultAbandoned {
		ending.wait = time.Duration(e.DurationMS)*time.Millisecond + hangUpMargin
	}
	if x.Status == 0 {
		_, err := ending.Read(nil)
		return nil, err
	}
	header := http.Header{}
	for name, values := range x.Header {
		header[http.CanonicalHeaderKey(name)] = append([]string(nil), values...)
	}
	body := t.towardAgent(x.Format, x.Response)
	resp := wholeResponse(req, x.Status, header, body)
	if x.Fault == run.FaultDropped || x.Fault == run.FaultAbandoned {
		resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), ending))
		unknownLength(resp)
	}
	return resp, nil
}

// towardAgent puts the paths that the agent sees into a reply, so that a tool
// call does not act on the folder in which the run was recorded.
func (t *Tape) towardAgent(f run.Format, reply []byte) []byte {
	if len(t.opts.Moves) == 0 {
		return reply
	}
	return wire.RelocateReply(f, reply, reversed(t.opts.Moves))
}

func reversed(moves []wire.Move) []wire.Move {
	back := make([]wire.Move, len(moves))
	for i, m := range moves {
		back[i] = wire.Move{From: m.To, To: m.From}
	}
	return back
}

func unknownLength(resp *http.Response) {
	resp.ContentLength = -1
	resp.Header.Del("Content-Length")
}

// A brokenEnding stays silent until the agent hangs up or wait has passed, then fails.
type brokenEnding struct {
	ctx   context.Context
	wait  time.Duration
	cause error
}

func (b brokenEnding) Read([]byte) (int, error) {
	select {
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	case <-time.After(b.wait):
		return 0, b.cause
	}
}
