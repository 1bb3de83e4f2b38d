package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

var (
	claude = run.Model{Format: run.FormatMessages, Name: "claude-sonnet-4-6"}
	gpt    = run.Model{Format: run.FormatResponses, Name: "gpt-5.2"}
	local  = run.Model{Format: run.FormatChat, Name: "qwen3"}
	models = []run.Model{claude, gpt, local}
)

// An openTape lets every effect through, and notes it.
type openTape struct {
	mu        sync.Mutex
	requests  []string
	calls     []run.ToolCall
	decisions []run.Decision

	// answer, if set, replies to the nth request in the provider's stead, as a replay does.
	answer   func(n int) *http.Response
	overrule string
	inForce  func(requests int) (run.Model, *string)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (t *openTape) Exchanges(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		if t.requests = append(t.requests, string(body)); t.answer != nil {
			return t.answer(len(t.requests) - 1), nil
		}
		return next.RoundTrip(req)
	})
}

func (t *openTape) Tool(ctx context.Context, call run.ToolCall, perform func(context.Context, *run.ToolCall) error) (run.ToolCall, error) {
	if err := perform(ctx, &call); err != nil {
		return call, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call)
	return call, nil
}

func (t *openTape) Decide(_ context.Context, d run.Decision) (run.Decision, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.decisions = append(t.decisions, d); t.overrule != "" {
		d.Original, d.Decision = new(d.Decision), t.overrule
	}
	return d, nil
}

func (t *openTape) Draw(_ context.Context, r run.Runtime) (run.Runtime, error) { return r.Drawn() }

func (t *openTape) InForce() (run.Model, *string) {
	if t.inForce == nil {
		return run.Model{}, nil
	}
	return t.inForce(len(t.requests))
}

func response(status int, body string, header ...string) *http.Response {
	r := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r
}

// replaying returns a loop whose tape answers with bodies, the last of them for ever.
func replaying(m run.Model, bodies ...string) (*agent.Loop, *openTape) {
	tape := &openTape{answer: func(n int) *http.Response { return response(http.StatusOK, bodies[min(n, len(bodies)-1)]) }}
	return &agent.Loop{Tape: tape, Model: m, Connect: func(run.Model) agent.Connection { return agent.Offline() }}, tape
}

// calling returns a loop whose calls go to base.
func calling(m run.Model, base string) (*agent.Loop, *openTape) {
	tape := &openTape{}
	return &agent.Loop{Tape: tape, Model: m, Connect: func(run.Model) agent.Connection {
		return agent.Connection{BaseURL: base, Key: providertest.OpenAIKey}
	}}, tape
}

// finalReply is a whole reply that ends the model's turn.
func finalReply(f run.Format) string {
	return map[run.Format]string{
		run.FormatMessages:  `{"content":[{"type":"text","text":"done"}],"stop_reason":"end_turn"}`,
		run.FormatChat:      `{"choices":[{"message":{"content":"done"},"finish_reason":"stop"}]}`,
		run.FormatResponses: `{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}]}`,
	}[f]
}

func goal(text string) []wire.Message {
	return []wire.Message{{Role: wire.RoleUser, Content: []wire.Block{{Type: wire.BlockText, Text: text}}}}
}

// echo is a tool that gives back its arguments.
func echo(name string) agent.Tool {
	return agent.Tool{Name: name, Run: func(_ context.Context, call *run.ToolCall) error {
		call.Result.Output = call.Arguments
		return nil
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantIn(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("want %q in: %s", part, text)
		}
	}
}

func wantNotIn(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); strings.Contains(text, part) {
			t.Errorf("want no %q in: %s", part, text)
		}
	}
}

// checkAcceptable applies the rules by which providers refuse a conversation.
func checkAcceptable(t *testing.T, f run.Format, body string) {
	t.Helper()
	check := func(ok bool, rule string) {
		t.Helper()
		if !ok {
			t.Fatalf("%s: %s", rule, body)
		}
	}
	check(json.Valid([]byte(body)), "the request is not JSON")
	check(strings.Count(body, `"cache_control":`) <= 4, "too many cache markers")
	messages := wire.ReadRequest(f, []byte(body)).Messages
	check(len(messages) > 0 && messages[0].Role == wire.RoleUser && messages[len(messages)-1].Role == wire.RoleUser,
		"the person must speak first and last")
	plain := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	seen := map[string]bool{}
	var open []string
	for _, m := range messages {
		check(len(m.Content) > 0 && m.Role != wire.RoleSystem, "an empty or system message")
		check(len(open) == 0 || m.Role == wire.RoleUser, "unanswered calls")
		for _, b := range m.Content {
			check(m.Role == wire.RoleAssistant || len(open) == 0 || b.Type == wire.BlockToolResult, "results must come first")
			switch b.Type {
			case wire.BlockText:
				check(strings.TrimSpace(b.Text) != "", "blank text")
			case wire.BlockToolUse:
				check(m.Role == wire.RoleAssistant && plain.MatchString(b.Name) && gjson.ParseBytes(b.Input).IsObject(), "an ill-formed call")
				check(b.ID != "" && !seen[b.ID] && (f == run.FormatChat || plain.MatchString(b.ID)), "a bad or repeated id")
				seen[b.ID], open = true, append(open, b.ID)
			case wire.BlockToolResult:
				check(len(open) > 0 && open[0] == b.ToolUseID, "a result for no call")
				check(!b.IsError || len(b.Content) > len(`""`), "an empty error")
				open = open[1:]
			case wire.BlockImage, "document":
				check(m.Role == wire.RoleUser, "media from the model")
			case wire.BlockThinking, "redacted_thinking":
				check(m.Role == wire.RoleAssistant, "thinking from the person")
			default:
				check(false, "a block of type "+b.Type)
			}
		}
		check(len(open) == 0 || m.Role == wire.RoleAssistant, "unanswered calls")
	}
}
