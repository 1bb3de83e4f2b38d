package tape_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
)

const (
	wordChunk = `data: {"choices":[{"index":0,"delta":{"content":"word "}}]}` + "\n\n"
	stopChunk = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	doneChunk = "data: [DONE]\n\n"
)

func send(w http.ResponseWriter, chunk string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, chunk)
	w.(http.Flusher).Flush()
}

// readEvent reads one server-sent event.
func readEvent(t *testing.T, r *bufio.Reader) string {
	t.Helper()
	line, err := r.ReadString('\n')
	must(t, err)
	blank, err := r.ReadString('\n')
	must(t, err)
	return line + blank
}

func TestAStreamIsRelayedAsItArrivesAndCommittedBeforeItsEnd(t *testing.T) {
	chunks, next := []string{wordChunk, wordChunk, stopChunk, doneChunk}, make(chan bool, 1)
	provider := server(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, chunk := range chunks {
			send(w, chunk)
			<-next // nothing more is sent, nor the body ended, until the agent has this
		}
	})
	r := newRig(t)
	base := r.record(provider, func(c *client) {
		resp, err := c.open(t.Context(), "POST", chatPath, chatRequest("hi"))
		must(t, err)
		defer resp.Body.Close()
		stream := bufio.NewReader(resp.Body)
		for _, chunk := range chunks {
			wantEqual(t, "chunk", readEvent(t, stream), chunk)
			m, err := r.store.Resolve(t.Context(), run.Last)
			must(t, err)
			wantEqual(t, "committed", m.Totals.Events == 1, chunk == doneChunk)
			next <- true
		}
	})
	wantEqual(t, "stored", string(base.Events[0].Exchange.Response), strings.Join(chunks, ""))
	wantEqual(t, "fault", base.Events[0].Exchange.Error, "")
}

func TestNoByteIsRelayedBeforeTheSnapshotEnds(t *testing.T) {
	replied := make(chan bool)
	provider := server(t, func(w http.ResponseWriter, _ *http.Request) {
		send(w, wordChunk+doneChunk)
		close(replied)
	})
	r := newRig(t)
	var taken atomic.Bool
	r.opts.Snapshot = func(context.Context) (run.Hash, error) {
		<-replied // so it runs while the provider works
		taken.Store(true)
		return run.Hash{}, nil
	}
	r.record(provider, func(c *client) {
		resp, err := c.open(t.Context(), "POST", chatPath, chatRequest("hi"))
		must(t, err)
		defer resp.Body.Close()
		wantEqual(t, "snapshot taken", taken.Load(), true)
	})
}

func TestA429AndItsRetryReplayAsTheyHappened(t *testing.T) {
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if turn.N == 1 {
			return providertest.Reply{Status: 429, Text: "slow down", Header: http.Header{"Retry-After": {"7"}}}
		}
		return providertest.Reply{Text: "hello"}
	})
	agent := func(c *client) {
		first := c.post(chatPath, chatRequest("hi"))
		wantEqual(t, "first", fmt.Sprint(first.status, " ", first.header.Get("Retry-After")), "429 7")
		wantEqual(t, "second", c.ask("hi"), "hello")
	}
	r := newRig(t)
	wantIdentical(t, r.replay(r.record(p.URL, agent), agent))
}

func TestFaultsAreRecordedAndReplayed(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	for name, c := range map[string]struct {
		provider string
		agent    func(*client)
		fault    run.Fault
		warning  string
	}{
		"unreachable": {gone.URL, func(c *client) {
			wantEqual(t, "status", c.post(chatPath, chatRequest("hi")).status, http.StatusBadGateway)
		}, run.FaultUnreachable, "could not be reached"},
		"dropped": {server(t, func(w http.ResponseWriter, _ *http.Request) {
			send(w, wordChunk)
			panic(http.ErrAbortHandler)
		}), func(c *client) {
			if a := c.post(chatPath, chatRequest("hi")); a.body != wordChunk || a.err == nil {
				t.Errorf("want the first chunk and an error, got %+v", a)
			}
		}, run.FaultDropped, "broke off"},
		"ended early": {server(t, func(w http.ResponseWriter, _ *http.Request) { send(w, wordChunk) }), func(c *client) {
			wantEqual(t, "body", c.post(chatPath, chatRequest("hi")).body, wordChunk)
		}, "", "before the final event"},
		"abandoned": {server(t, func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			send(w, wordChunk)
			<-req.Context().Done()
		}), func(c *client) {
			resp, err := c.open(t.Context(), "POST", chatPath, chatRequest("hi"))
			must(t, err)
			defer resp.Body.Close()
			wantEqual(t, "chunk", readEvent(t, bufio.NewReader(resp.Body)), wordChunk)
		}, run.FaultAbandoned, "hung up"},
	} {
		r := newRig(t)
		base := r.record(c.provider, c.agent)
		wantEqual(t, name, base.Events[0].Exchange.Fault, c.fault)
		if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], c.warning) {
			t.Errorf("%s: warnings %q", name, r.warnings)
		}
		wantIdentical(t, r.replay(base, c.agent))
	}
}

func TestToolCallsAreCommittedWhileTheProviderThinks(t *testing.T) {
	r, said := newRig(t), ""
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		for turn.N == 2 && t.Context().Err() == nil {
			if m, err := r.store.Resolve(t.Context(), run.Last); err != nil || m.Totals.ToolCalls == 1 {
				break
			}
		}
		return errand(turn)
	})
	l := loop{format: run.FormatChat, prompt: "Go.", tool: func(name, _ string) string { return strings.ToUpper(name) }}
	wantEqual(t, "events", r.record(p.URL, l.agent(&said)).outline(), errandOutline)
}

func TestCompressedBodies(t *testing.T) {
	const reply = `{"choices":[{"message":{"role":"assistant","content":"hello"}}]}`
	for name, compressor := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":        func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"br":          func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"deflate":     func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"deflate raw": func(w io.Writer) io.WriteCloser { z, _ := flate.NewWriter(w, 1); return z },
		"zstd":        func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		encoding := strings.Fields(name)[0]
		compress := func(text string) string {
			var b bytes.Buffer
			w := compressor(&b)
			fmt.Fprint(w, text)
			w.Close()
			return b.String()
		}
		var received atomic.Value
		provider := server(t, func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			received.Store(req.Header.Get("Content-Encoding") + " " + string(body))
			w.Header().Set("Content-Encoding", encoding)
			fmt.Fprint(w, compress(reply))
		})
		agent := func(c *client) {
			a := c.post(chatPath, compress(chatRequest("hi")), "Content-Encoding", encoding, "Accept-Encoding", encoding)
			wantEqual(t, name, a.header.Get("Content-Encoding")+a.body, reply)
		}
		r := newRig(t)
		base := r.record(provider, agent)
		wantEqual(t, "forwarded", received.Load(), any(encoding+" "+compress(chatRequest("hi"))))
		wantEqual(t, "stored", r.request(base.Events[0]), chatRequest("hi"))
		wantIdentical(t, r.replay(base, agent))
		r.fork(base, 1, run.Edit{Model: "x"}, provider, agent)
		wantEqual(t, "forwarded once edited", received.Load(), any(" "+strings.Replace(chatRequest("hi"), `"m"`, `"x"`, 1)))
	}
}

func TestOtherEndpointsArePlainExchanges(t *testing.T) {
	provider := server(t, func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, "%s %s \xff\x00", req.Method, req.URL)
	})
	var got []string
	boundary := "first"
	agent := func(c *client) {
		got = []string{
			c.do("GET", "/openai/v1/models?limit=2", "").body,
			c.do("GET", "/anthropic/models?limit=2", "").body,
			c.post("/v1/messages/count_tokens", chatRequest("hi")).body,
			c.post("/embeddings", `{"input":"hi"}`).body,
			c.post("/v1/files", fmt.Sprintf("--%s\r\n\r\n\xff\r\n--%[1]s--\r\n", boundary)).body,
			fmt.Sprint(c.do("HEAD", "/v1/models", "").status),
			fmt.Sprint(c.do("HEAD", "/anthropic/api/hello", "").status, c.do("GET", "/v1/responses", "", "Upgrade", "websocket").status),
		}
	}
	r := newRig(t)
	base := r.record(provider, agent)
	want := fmt.Sprintf("%q", []string{
		"GET /v1/models?limit=2 \xff\x00", "GET /v1/models?limit=2 \xff\x00", "POST /v1/messages/count_tokens \xff\x00",
		"POST /v1/embeddings \xff\x00", "POST /v1/files \xff\x00", "200", "404 426",
	})
	wantEqual(t, "recorded", fmt.Sprintf("%q", got), want)
	wantEqual(t, "events", len(base.Events), 6)
	for _, e := range base.Events {
		wantEqual(t, "format", e.Exchange.Format, run.FormatPlain)
	}
	boundary = "second"
	wantIdentical(t, r.replay(base, agent))
	wantEqual(t, "replayed", fmt.Sprintf("%q", got), want)
}

func TestCredentialsAreRelayedAndNotStored(t *testing.T) {
	provider := server(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Set-Cookie", "session=SECRET-set-cookie")
		w.Header().Set("X-Echo", req.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, req.Header.Get("Authorization"), " ", req.Header.Get("X-Api-Key"), " ", req.Header.Get("Cookie"), " ", req.URL.RawQuery)
	})
	call := func(c *client, key string) answer {
		return c.post(chatPath+"?key="+key+"-query&v=1", chatRequest("hi"),
			"Authorization", "Bearer "+key+"-bearer", "X-Api-Key", key+"-header", "Cookie", "id="+key+"-cookie")
	}
	r := newRig(t)
	base := r.record(provider, func(c *client) {
		a := call(c, "SECRET")
		wantEqual(t, "body", a.body, "Bearer SECRET-bearer SECRET-header id=SECRET-cookie key=SECRET-query&v=1")
		wantEqual(t, "cookie", a.header.Get("Set-Cookie"), "session=SECRET-set-cookie")
	})
	event, err := json.Marshal(base.Events[0])
	must(t, err)
	if stored := string(event) + string(base.Events[0].Exchange.Response); strings.Contains(stored, "SECRET") {
		t.Errorf("stored: %s", stored)
	}
	wantIdentical(t, r.replay(base, func(c *client) { call(c, "another") }))
}
