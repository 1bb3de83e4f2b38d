package proxy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
)

// A recorder is a real tape behind the routes.
type recorder struct {
	t     testing.TB
	store *store.Store
	tape  *tape.Tape
	url   string
	stop  func()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRecorder(t testing.TB) *recorder {
	s := must(sqlite.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { s.Close() })
	w := must(s.Create(t.Context(), run.Metadata{ID: "r", Status: run.StatusRunning}))
	return serving(t, s, tape.Record(t.Context(), w, tape.Options{Mask: must(wire.NewMask(nil))}))
}

func serving(t testing.TB, s *store.Store, tp *tape.Tape) *recorder {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	stop := Serve(t.Context(), l, tp, func(p run.Provider) http.RoundTripper { return tp.Transport(p, nil) })
	t.Cleanup(stop)
	return &recorder{t, s, tp, "http://" + l.Addr().String() + Routes, stop}
}

// finish ends the run and returns its events.
func (r *recorder) finish() []run.Event {
	r.stop()
	must(r.tape.Finish(r.t.Context(), run.Hash{}))
	return must(r.store.Events(r.t.Context(), "r"))
}

func (r *recorder) request(route string, body io.Reader) *http.Request {
	req := must(http.NewRequest(http.MethodPost, r.url+route, body))
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	return req
}

func (r *recorder) send(req *http.Request) (status int, body string) {
	r.t.Helper()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, strings.TrimSpace(string(must(io.ReadAll(resp.Body))))
}

func (r *recorder) post(route, body string) string {
	r.t.Helper()
	status, reply := r.send(r.request(route, strings.NewReader(body)))
	if status != http.StatusOK {
		r.t.Fatalf("%s %s: %d %s", route, body, status, reply)
	}
	return reply
}

func (r *recorder) want(route, body, reply string) {
	r.t.Helper()
	if got := r.post(route, body); got != reply {
		r.t.Errorf("%s %s:\n got %s\nwant %s", route, body, got, reply)
	}
}

func (r *recorder) begin(body string) (ticket string) {
	return gjson.Get(r.post("tool", body), "ticket").Raw
}

// The JSON is spelled out, since other clients rely on every byte of its names.
func TestRoutesRecordAndReplay(t *testing.T) {
	const (
		ask      = `{"tool": "stock", "arguments": {"sku": "a<b"}}`
		result   = `{"result":{"output":{"note":"<&>","n":12345678901234567890}}}`
		failing  = `{"tool": "stock", "arguments": {}}`
		failure  = `{"result":{"output":null,"error":"no sku"}}`
		decision = `{"decision": "ship", "label": "next", "reasoning": "in stock", "alternatives": ["wait"]}`
		number   = `{"kind": "random_int", "below": 1000000000}`
	)
	r := newRecorder(t)
	r.want("result", `{"ticket": `+r.begin(ask)+`, "withdraw": true}`, `{}`)
	r.want("result", `{"ticket": `+r.begin(ask)+`, "result": {"output": {"note": "<&>", "n": 12345678901234567890}}}`, result)
	r.want("result", `{"ticket": `+r.begin(failing)+`, "result": {"error": "no sku"}}`, failure)
	r.want("decision", decision, `{"decision":"ship"}`)
	drawn := r.post("runtime", number)
	r.begin(`{"tool": "never reported", "arguments": {}}`)
	events := r.finish()
	if len(events) != 4 || drawn != `{"value":`+string(events[3].Runtime.Value)+`}` {
		t.Fatalf("drew %s, and recorded %+v", drawn, events)
	}

	play := func(s tape.Script) *recorder {
		return serving(t, r.store, must(tape.Replay(t.Context(), s, r.store.Reader(), tape.Options{Mask: must(wire.NewMask(nil))})))
	}
	again := play(tape.Script{Events: events})
	again.want("tool", ask, result)
	again.want("tool", failing, failure)
	again.want("decision", decision, `{"decision":"ship"}`)
	again.want("runtime", number, drawn)
	if status, reply := again.send(again.request("tool", strings.NewReader(ask))); status != http.StatusConflict || !strings.Contains(reply, "not in the recording") {
		t.Errorf("one call too many: %d %s", status, reply)
	}

	play(must(tape.Branch(tape.Script{Events: events}, 1, run.Edit{Output: new(`{"n": 0}`)}))).
		want("tool", ask, `{"result":{"output":"{\"n\": 0}"},"edited":true}`)
	play(must(tape.Branch(tape.Script{Events: events}, 3, run.Edit{Decision: new("wait")}))).
		want("decision", decision, `{"decision":"wait","edited":true}`)
}

type blanks struct{}

func (blanks) Read(p []byte) (int, error) { return copy(p, strings.Repeat(" ", len(p))), nil }

func TestRoutesRefuse(t *testing.T) {
	r := newRecorder(t)
	spent := r.begin(`{"tool": "t", "arguments": {}}`)
	r.post("result", `{"ticket": `+spent+`, "withdraw": true}`)
	const now = `{"kind": "now"}`
	for _, c := range []struct {
		route, body string
		change      func(*http.Request)
		status      int
		says        string
	}{
		{"runtime", now, func(q *http.Request) { q.Header.Set("Origin", "null") }, 403, "web page"},
		{"runtime", now, func(q *http.Request) { q.Header.Set("Content-Type", "text/plain") }, 415, "application/json"},
		{"runtime", now, func(q *http.Request) { q.Method = http.MethodGet }, 405, "POST"},
		{"../v2/runtime", now, nil, 404, "tool, result, decision and runtime"},
		{"runtime", ``, nil, 400, "not a JSON object"},
		{"runtime", now + now, nil, 400, "more follows"},
		{"runtime", `{"kind": "today"}`, nil, 400, "now, random_uuid and random_int"},
		{"runtime", `{"kind": "random_int"}`, nil, 400, "above 0"},
		{"runtime", `{"kind": "now", "below": 2}`, nil, 400, "only the kind random_int"},
		{"runtime", `{"kind": 3}`, nil, 400, `"kind" cannot be a JSON number`},
		{"decision", `{"label": "x"}`, nil, 400, `give "decision"`},
		{"tool", `{"arguments": {}}`, nil, 400, `give "tool"`},
		{"tool", `{"tool": "t", "arguments": [1]}`, nil, 400, "as a JSON object"},
		{"tool", `{"tool": "t", "arguments": {}, "guard": true}`, nil, 400, `unknown field "guard"`},
		{"result", `{"ticket": "x"}`, nil, 400, `either "result" or "withdraw"`},
		{"result", `{"ticket": ` + spent + `, "result": {}}`, nil, 404, "one report"},
	} {
		req := r.request(c.route, strings.NewReader(c.body))
		if c.change != nil {
			c.change(req)
		}
		if status, reply := r.send(req); status != c.status || !strings.Contains(gjson.Get(reply, "error").Str, c.says) {
			t.Errorf("%s %s: %d %s, want %d and %q", c.route, c.body, status, reply, c.status, c.says)
		}
	}
	for _, length := range []int64{MaxBody + 1, -1} {
		req, w := r.request("runtime", io.LimitReader(blanks{}, MaxBody+1)), httptest.NewRecorder()
		req.ContentLength = length
		if newEffects(t.Context(), r.tape).ServeHTTP(w, req); w.Code != http.StatusRequestEntityTooLarge || !strings.Contains(w.Body.String(), "64 MB") {
			t.Errorf("a body too large, of length %d: %d %s", length, w.Code, w.Body)
		}
	}
	if events := r.finish(); len(events) > 0 {
		t.Errorf("refused requests were recorded: %+v", events)
	}
}

func TestOpenToolsAreBounded(t *testing.T) {
	r := newRecorder(t)
	e, ask := newEffects(t.Context(), r.tape), ToolRequest{Tool: "t", Arguments: []byte("{}")}
	var last ToolReply
	for range MaxOpenTools {
		last = must(e.tool(t.Context(), ask))
	}
	if _, err := e.tool(t.Context(), ask); err == nil || !strings.Contains(err.Error(), "report or withdraw") {
		t.Errorf("one too many: %v", err)
	}
	must(e.result(t.Context(), ResultRequest{Ticket: last.Ticket, Withdraw: true}))
	must(e.tool(t.Context(), ask))
}

func FuzzRoutes(f *testing.F) {
	f.Add(uint8(0), `{"tool":"t","arguments":{"a":1},"call_id":"c"}`)
	f.Add(uint8(1), `{"ticket":"x","result":{"output":1}}`)
	f.Add(uint8(2), `{"decision":"d","alternatives":[1],"call_id":"c"}`)
	f.Add(uint8(3), `{"kind":"random_int","below":3}`)
	r := newRecorder(f)
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		req := r.request([]string{"tool", "result", "decision", "runtime"}[route%4], strings.NewReader(body))
		w := httptest.NewRecorder()
		newEffects(t.Context(), r.tape).ServeHTTP(w, req)
		if reply := w.Body.String(); !gjson.Valid(reply) || gjson.Get(reply, "error").Exists() == (w.Code == http.StatusOK) || w.Code == http.StatusConflict {
			t.Errorf("%d %s", w.Code, reply)
		}
	})
}
