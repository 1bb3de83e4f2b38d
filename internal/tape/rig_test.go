package tape_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/proxy"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
)

// A rig runs agents, which are functions, against a real proxy, tape and store.
type rig struct {
	t      *testing.T
	store  *store.Store
	ignore []string
	opts   tape.Options

	mu       sync.Mutex
	warnings []string
}

// A take is a finished run.
type take struct {
	id string
	tape.Script
	tape.Report
}

func newRig(t *testing.T) *rig {
	t.Helper()
	s, err := sqlite.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return &rig{t: t, store: s}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) options() tape.Options {
	opts := r.opts
	mask, err := wire.NewMask(r.ignore)
	must(r.t, err)
	opts.Mask = mask
	opts.Warn = func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, message)
	}
	return opts
}

func (r *rig) writer() *store.Writer {
	w, err := r.store.Create(r.t.Context(), run.Metadata{ID: run.NewID(), CreatedAt: time.Now(), Status: run.StatusOK})
	must(r.t, err)
	return w
}

func (r *rig) record(provider string, agent func(*client)) take {
	r.t.Helper()
	w := r.writer()
	return r.keep(w, nil, r.play(tape.Record(r.t.Context(), w, r.options()), provider, agent))
}

func (r *rig) replay(of take, agent func(*client)) tape.Report {
	r.t.Helper()
	t, err := tape.Replay(r.t.Context(), of.Script, r.store.Reader(), r.options())
	must(r.t, err)
	return r.play(t, "", agent)
}

func (r *rig) fork(of take, at int, edit run.Edit, provider string, agent func(*client)) take {
	r.t.Helper()
	script, err := tape.Branch(of.Script, at, edit)
	must(r.t, err)
	w := r.writer()
	t, err := tape.Fork(r.t.Context(), script, r.store.Reader(), w, r.options())
	must(r.t, err)
	return r.keep(w, script.Edits, r.play(t, provider, agent))
}

func (r *rig) play(t *tape.Tape, provider string, agent func(*client)) tape.Report {
	r.t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	network := proxy.NewTransport()
	defer network.CloseIdleConnections()
	stop := proxy.Serve(r.t.Context(), l, t, func(p run.Provider) http.RoundTripper {
		if provider == "" {
			return t.Transport(p, nil) // a live call would panic
		}
		base, err := url.Parse(provider + "/v1")
		must(r.t, err)
		return t.Transport(p, proxy.Upstream(p, base, network))
	})
	c := &client{t: r.t, tape: t, url: "http://" + l.Addr().String(), http: &http.Client{Transport: proxy.NewTransport()}}
	agent(c)
	c.http.CloseIdleConnections()
	stop()
	report, err := t.Finish(r.t.Context(), run.Hash{})
	must(r.t, err)
	return report
}

func (r *rig) keep(w *store.Writer, edits []run.AppliedEdit, report tape.Report) take {
	r.t.Helper()
	id := w.Metadata().ID
	must(r.t, w.Close(r.t.Context()))
	events, err := r.store.Events(r.t.Context(), id)
	must(r.t, err)
	if len(edits) > 0 {
		edits[len(edits)-1].Skipped = append(edits[len(edits)-1].Skipped, report.Skipped...)
	}
	return take{id, tape.Script{Events: events, Edits: edits}, report}
}

func (r *rig) request(e run.Event) string {
	body, err := r.store.Reader().Blob(r.t.Context(), e.Exchange.Request)
	must(r.t, err)
	return string(body)
}

// outline gives a word for each event: "llm", or a tool's name and result.
func (k take) outline() string {
	var words []string
	for _, e := range k.Events {
		if e.Tool != nil {
			words = append(words, e.Tool.Name+"="+e.Tool.Result.Text())
		} else {
			words = append(words, "llm")
		}
	}
	return strings.Join(words, " ")
}

func wantIdentical(t *testing.T, r tape.Report) {
	t.Helper()
	if r.Divergence != nil || len(r.Drift) > 0 || r.Matched != r.Total || r.Total == 0 {
		t.Fatalf("want an identical replay, got %d of %d matched, drift %+v, divergence %+v", r.Matched, r.Total, r.Drift, r.Divergence)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func server(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

// A client is an agent's connection to the proxy.
type client struct {
	t    *testing.T
	tape *tape.Tape
	url  string
	http *http.Client
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (c *client) open(ctx context.Context, method, path, body string, header ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return c.http.Do(req)
}

func (c *client) do(method, path, body string, header ...string) answer {
	resp, err := c.open(c.t.Context(), method, path, body, header...)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(data), err}
}

func (c *client) post(path, body string, header ...string) answer {
	return c.do(http.MethodPost, path, body, header...)
}

const chatPath = "/v1/chat/completions"

func chatRequest(prompt string) string {
	return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q}]}`, prompt)
}

// ask makes one model call, and returns the reply's text.
func (c *client) ask(prompt string) string {
	return textOf(run.FormatChat, c.post(chatPath, chatRequest(prompt)))
}

func read(f run.Format, a answer) wire.Response {
	return wire.ReadResponse(&run.Exchange{Format: f, Status: a.status, Header: a.header, Response: []byte(a.body)})
}

func textOf(f run.Format, a answer) string {
	if a.status != http.StatusOK {
		return fmt.Sprint("status ", a.status)
	}
	var text strings.Builder
	for _, b := range read(f, a).Content {
		text.WriteString(b.Text)
	}
	return text.String()
}

type object = map[string]any

// A loop is an ordinary tool-using agent.
type loop struct {
	format run.Format
	stream bool
	prompt string
	tool   func(name, arguments string) string
	// keep, if set, trims the history to the prompt and that many rounds.
	keep int
	// chained sends only what is new, with previous_response_id.
	chained bool
}

// run returns the model's last words.
func (l loop) run(c *client) string {
	var rounds [][]any
	previous := ""
	for {
		history := []any{object{"role": "user", "content": l.prompt}}
		for i, round := range rounds {
			if l.keep == 0 || i >= len(rounds)-l.keep {
				history = append(history, round...)
			}
		}
		body, path := object{"model": "m", "stream": l.stream}, chatPath
		switch l.format {
		case run.FormatMessages:
			path, body["system"], body["messages"] = "/v1/messages", "Be brief.", history
		case run.FormatResponses:
			path, body["instructions"], body["input"] = "/v1/responses", "Be brief.", history
			if previous != "" {
				body["previous_response_id"], body["input"] = previous, rounds[len(rounds)-1]
			}
		default:
			body["messages"] = append([]any{object{"role": "system", "content": "Be brief."}}, history...)
		}
		var encoded bytes.Buffer
		must(c.t, json.NewEncoder(&encoded).Encode(body))
		a := c.post(path, encoded.String())
		reply := read(l.format, a)
		if len(reply.Calls) == 0 {
			return textOf(l.format, a)
		}
		if l.chained {
			previous = reply.ID
		}
		rounds = append(rounds, l.round(reply.Calls))
	}
}

func (l loop) round(calls []run.ToolCall) []any {
	var asked, results []any
	for _, tc := range calls {
		output := l.tool(tc.Name, string(tc.Arguments))
		switch l.format {
		case run.FormatMessages:
			asked = append(asked, object{"type": "tool_use", "id": tc.CallID, "name": tc.Name, "input": tc.Arguments})
			results = append(results, object{"type": "tool_result", "tool_use_id": tc.CallID, "content": output})
		case run.FormatResponses:
			asked = append(asked, object{"type": "function_call", "call_id": tc.CallID, "name": tc.Name, "arguments": string(tc.Arguments)})
			results = append(results, object{"type": "function_call_output", "call_id": tc.CallID, "output": output})
		default:
			asked = append(asked, object{"id": tc.CallID, "type": "function", "function": object{"name": tc.Name, "arguments": string(tc.Arguments)}})
			results = append(results, object{"role": "tool", "tool_call_id": tc.CallID, "content": output})
		}
	}
	switch {
	case l.format == run.FormatMessages:
		return []any{object{"role": "assistant", "content": asked}, object{"role": "user", "content": results}}
	case l.chained:
		return results
	case l.format == run.FormatResponses:
		return append(asked, results...)
	}
	return append([]any{object{"role": "assistant", "tool_calls": asked}}, results...)
}

func (l loop) agent(said *string) func(*client) { return func(c *client) { *said = l.run(c) } }

// eachLoop runs a test on every way of holding a conversation.
func eachLoop(t *testing.T, test func(*testing.T, loop)) {
	for name, l := range map[string]loop{
		"messages": {format: run.FormatMessages}, "messages streamed": {format: run.FormatMessages, stream: true},
		"chat": {format: run.FormatChat}, "chat streamed": {format: run.FormatChat, stream: true},
		"responses": {format: run.FormatResponses}, "responses streamed": {format: run.FormatResponses, stream: true},
		"responses chained": {format: run.FormatResponses, chained: true},
	} {
		l.prompt, l.tool = "Go.", func(name, _ string) string { return strings.ToUpper(name) }
		t.Run(name, func(t *testing.T) { test(t, l) })
	}
}

func resultsOf(turn providertest.Turn) string {
	var texts []string
	for _, r := range turn.Results {
		texts = append(texts, r.Text)
	}
	return strings.Join(texts, ",")
}

// errand calls a, then b and c together, then d, and then repeats what it was told.
func errand(turn providertest.Turn) providertest.Reply {
	rounds := map[int][]providertest.Call{0: {{Name: "a"}}, 1: {{Name: "b"}, {Name: "c"}}, 3: {{Name: "d"}}}
	if calls := rounds[len(turn.Results)]; calls != nil {
		return providertest.Reply{Calls: calls}
	}
	return providertest.Reply{Text: resultsOf(turn)}
}

const errandOutline = "llm a=A llm b=B c=C llm d=D llm"

func ptr(s string) *string { return &s }
