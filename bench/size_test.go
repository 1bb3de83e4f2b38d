package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/archive"
	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
)

func TestSize(t *testing.T) {
	dir := t.TempDir()
	var base *sizeRun
	grown := growth(t, dir, func(s *store.Store) {
		base = newSizeRun(t, s, "base")
		base.play(200)
	})

	t.Run("store", func(t *testing.T) {
		t.Logf("%d bytes of requests grew the store by %d: 1/%d", base.requestBytes, grown, base.requestBytes/grown)
		if grown*100 > base.requestBytes {
			t.Error("that is more than a hundredth")
		}
	})

	t.Run("ten times the turns", func(t *testing.T) {
		long := growth(t, t.TempDir(), func(s *store.Store) { newSizeRun(t, s, "long").play(2000) })
		t.Logf("2,000 turns took %d bytes: %.1f times 200", long, float64(long)/float64(grown))
		if long > 12*grown {
			t.Error("that is more than 12 times")
		}
	})

	t.Run("archive", func(t *testing.T) {
		var file bytes.Buffer
		growth(t, dir, func(s *store.Store) { check(t, archive.Write(t.Context(), &file, s, "base")) })
		// The last request holds every turn's new content once.
		encoder, err := zstd.NewWriter(nil)
		check(t, err)
		floor := len(encoder.EncodeAll(base.last, nil))
		t.Logf("the archive has %d bytes: %.2f times the %d of the new content under zstd", file.Len(), float64(file.Len())/float64(floor), floor)
		if 2*file.Len() > 3*floor {
			t.Error("that is more than 1.5 times")
		}
		imported := growth(t, t.TempDir(), func(s *store.Store) {
			_, err := archive.Import(t.Context(), s, bytes.NewReader(file.Bytes()), "")
			check(t, err)
		})
		t.Logf("importing it took %d bytes: %.2f times recording", imported, float64(imported)/float64(grown))
		if imported > grown+grown/20 {
			t.Error("that is over 5% more")
		}
	})

	t.Run("fork", func(t *testing.T) {
		added := growth(t, dir, func(s *store.Store) {
			events, err := s.Events(t.Context(), "base")
			check(t, err)
			fork := newSizeRun(t, s, "fork")
			fork.events = len(events) - 2
			check(t, fork.w.Append(t.Context(), nil, events[:fork.events]...))
			call := *events[fork.events].Tool
			edited := run.Quote("The file is empty.")
			request := bytes.Replace(base.last, call.Result.Output, edited, 1)
			call.Result.Output, call.Edited = edited, true
			fork.turn(request, events[len(events)-1].Exchange.Response, &call)
			check(t, fork.w.Close(t.Context()))
		})
		t.Logf("a fork at the last tool call added %d bytes: %.1f%%", added, 100*float64(added)/float64(grown))
		if added*20 >= grown {
			t.Error("that is 5% or more")
		}
	})
}

// growth returns what use adds to the files of the store in dir, measured while it is closed.
func growth(t *testing.T, dir string, use func(*store.Store)) int {
	t.Helper()
	after := func(use func(*store.Store)) int {
		s, err := sqlite.Open(t.Context(), dir)
		check(t, err)
		use(s)
		check(t, s.Close())
		return folderSize(t, dir)
	}
	before := after(func(*store.Store) {})
	return after(use) - before
}

// A sizeRun stores a conversation with the events that the recorder makes of it.
type sizeRun struct {
	t      testing.TB
	w      *store.Writer
	random *rand.Rand
	now    time.Time

	events   int
	caller   string
	snapshot run.Hash

	requestBytes int
	last         []byte
}

func newSizeRun(t testing.TB, s *store.Store, id string) *sizeRun {
	t.Helper()
	now := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	w, err := s.Create(t.Context(), run.Metadata{
		ID: id, CreatedAt: now, Workflow: run.WorkflowCommand,
		Command: &run.Command{Args: []string{"python", "agent.py"}, Dir: "/home/ada/review"},
	})
	check(t, err)
	return &sizeRun{t: t, w: w, random: rand.New(rand.NewChaCha8(run.Sum([]byte(id)))), now: now}
}

func (r *sizeRun) play(turns int) {
	var use gjson.Result
	for request, response := range conversation(turns) {
		var call *run.ToolCall
		if use.Exists() {
			added, _ := delta.Edges(r.last, request)
			_, result, _ := bytes.Cut(request[added:], []byte(`"tool_use_id":`+use.Get("id").Raw+`,"content":`))
			output := result[:bytes.LastIndex(result, []byte(`,"cache_control"`))]
			call = &run.ToolCall{
				Name: use.Get("name").Str, CallID: use.Get("id").Str, Caller: r.caller,
				Arguments: []byte(use.Get("input").Raw), Result: run.Result{Output: output},
			}
		}
		r.turn(request, response, call)
		use = gjson.GetBytes(response, "content.0")
	}
	check(r.t, r.w.Close(r.t.Context()))
}

// turn stores a request with the tool call that it carries, then with its reply.
// The folder changes every fifth turn.
func (r *sizeRun) turn(request, response []byte, call *run.ToolCall) {
	ctx := r.t.Context()
	if r.snapshot.IsZero() || r.events%10 == 9 {
		notes := fmt.Appendf(nil, "Reviewed up to event %d.\n", r.events)
		tree := run.Tree{{Name: "NOTES.md", Kind: run.KindFile, Mode: 0o644, Size: int64(len(notes)), Parts: []run.Hash{run.Sum(notes)}}}.Encode()
		r.snapshot = run.Sum(tree)
		check(r.t, r.w.Put(ctx, []run.Blob{{Hash: run.Sum(notes), Data: notes}, {Hash: r.snapshot, Data: tree}}))
	}
	body := r.w.Prepare(request)
	if call != nil {
		e := r.event(run.TypeToolCall, 40)
		e.Tool = call
		check(r.t, r.w.Append(ctx, body, e))
	}
	e := r.event(run.TypeLLMCall, 4000)
	usage := gjson.GetBytes(response, "usage")
	e.Exchange = &run.Exchange{
		Provider: run.Anthropic, Format: run.FormatMessages, Method: http.MethodPost, Path: "/messages",
		Status: http.StatusOK, Header: r.header(), Response: response, Model: "claude-sonnet-4-5",
		Usage: run.Usage{
			InputTokens: usage.Get("input_tokens").Int(), OutputTokens: usage.Get("output_tokens").Int(),
			CacheReadTokens: usage.Get("cache_read_input_tokens").Int(), CacheWriteTokens: usage.Get("cache_creation_input_tokens").Int(),
		},
	}
	check(r.t, r.w.Append(ctx, body, e))
	r.caller, r.last = e.ID, request
	r.requestBytes += len(request)
}

func (r *sizeRun) event(kind run.Type, longestMS int64) run.Event {
	r.events++
	e := run.Event{
		Type: kind, ID: fmt.Sprintf("%012x", r.random.Uint64()>>16), Number: r.events,
		Timestamp: r.now.UnixMilli(), DurationMS: 1 + r.random.Int64N(longestMS), Snapshot: r.snapshot,
	}
	r.now = r.now.Add(time.Duration(e.DurationMS) * time.Millisecond)
	return e
}

// header returns a fictional reply's headers, shaped like those of Anthropic's API.
func (r *sizeRun) header() http.Header {
	h := http.Header{
		"Content-Type":                  {"application/json"},
		"Date":                          {r.now.Format(http.TimeFormat)},
		"Request-Id":                    {"req_01" + providerID(r.random)},
		"Cf-Ray":                        {fmt.Sprintf("%016x-SJC", r.random.Uint64())},
		"Server":                        {"cloudflare"},
		"X-Envoy-Upstream-Service-Time": {strconv.Itoa(r.random.IntN(4000))},
	}
	for _, limit := range []string{"Requests", "Input-Tokens", "Output-Tokens"} {
		h.Set("Anthropic-Ratelimit-"+limit+"-Limit", "400000")
		h.Set("Anthropic-Ratelimit-"+limit+"-Remaining", strconv.Itoa(400000-1000*r.random.IntN(10)))
		h.Set("Anthropic-Ratelimit-"+limit+"-Reset", r.now.Format(time.RFC3339))
	}
	return h
}
