package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhichFailuresAreRetried(t *testing.T) {
	const begun = "data: {}\n\n"
	for name, c := range map[string]struct {
		status   int
		body     string
		header   []string
		requests int
		message  string
	}{
		"overloaded":       {529, `{"error":{"message":"busy"}}`, nil, 3, "tried 3 times: busy (HTTP 529)"},
		"a recorded wait":  {429, `{"error":{"message":"slow down"}}`, []string{"Retry-After", "100"}, 3, "slow down"},
		"too long a wait":  {429, `{"error":{"message":"slow down"}}`, []string{"Retry-After", "3600"}, 1, "a wait of 1h"},
		"no credit":        {429, `{"error":{"message":"pay up","code":"insufficient_quota"}}`, nil, 1, "pay up"},
		"bad request":      {400, `{"error":{"message":"no such model"}}`, nil, 1, "no such model"},
		"told to retry":    {400, `oops`, []string{"X-Should-Retry", "true"}, 3, "oops"},
		"bad key":          {401, `{"error":{"message":"who?"}}`, nil, 1, "_API_KEY"},
		"redirect":         {307, ``, []string{"Location", "/elsewhere"}, 1, "base URL"},
		"a web page":       {200, `<html>`, nil, 1, "base URL"},
		"ends early":       {200, begun, nil, 3, "before it was complete"},
		"stream overloads": {200, begun + `data: {"type":"error","error":{"type":"overloaded_error","message":"busy"}}`, nil, 3, "busy"},
		"stream refuses":   {200, begun + `data: {"type":"error","error":{"type":"invalid_request_error","message":"too long"}}`, nil, 1, "too long"},
	} {
		for _, m := range models {
			t.Run(name+"/"+string(m.Format), func(t *testing.T) {
				loop, tape := replaying(m)
				tape.answer = func(int) *http.Response { return response(c.status, c.body+"\n\n", c.header...) }
				_, err := loop.Run(t.Context(), goal("go"))
				wantIn(t, err, m.Name, c.message)
				wantEqual(t, "requests", len(tape.requests), c.requests)
			})
		}
	}
}

func TestAReplayMissEndsTheLoopAtOnce(t *testing.T) {
	for _, m := range models {
		loop, tape := replaying(m)
		miss := wire.Refusal(m.Provider(), "not in the recording")
		tape.answer = func(int) *http.Response {
			return response(miss.Status, string(miss.Body), "X-Should-Retry", miss.Header.Get("X-Should-Retry"))
		}
		_, err := loop.Run(t.Context(), goal("go"))
		wantIn(t, err, "not in the recording")

		tape.answer = nil
		_, err = loop.Run(t.Context(), goal("go"))
		wantIn(t, err, "a replay calls no model")
		wantEqual(t, "requests", len(tape.requests), 2)
	}
}

func TestADroppedStreamIsAskedForAgain(t *testing.T) {
	loop, tape := calling(local, serve(t, func() http.HandlerFunc {
		replies := make(chan string, 1)
		replies <- `data: {"choices":[{"delta":{"tool_calls":[{"id":"c","function":{"name":"a","arguments":"{}"}}]}}]}` + "\n\n"
		close(replies)
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After-Ms", "1")
			if part, ok := <-replies; ok {
				fmt.Fprint(w, part)
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, finalReply(run.FormatChat))
		}
	}()))
	answer, err := loop.Run(t.Context(), goal("go"))
	must(t, err)
	wantEqual(t, "outcome", []any{answer, len(tape.calls), tape.requests[1]}, []any{"done", 0, tape.requests[0]})
}

func TestCancellationEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	loop, _ := calling(claude, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		defer cancel()
		w.Header().Set("Retry-After", "100")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	if _, err := loop.Run(ctx, goal("go")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheConnectionAloneAddressesACall(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"} {
		t.Setenv(name, "ambient")
	}
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient")
	for m, path := range map[run.Model]string{claude: "messages", gpt: "responses", local: "chat/completions"} {
		server := providertest.New(t, func(providertest.Turn) providertest.Reply { return providertest.Reply{Text: "done"} })
		for _, base := range []string{server.URL, strings.Replace(server.URL, "//", "//ann:pw@", 1)} {
			loop, _ := calling(m, base+"/gateway/v1/?b=2&a=1")
			_, err := loop.Run(t.Context(), goal("go"))
			must(t, err)
		}
		plain, withUser := server.Turns()[0], server.Turns()[1]
		wantEqual(t, "request", []string{plain.URL.String(), plain.Header.Get("Authorization"), withUser.Header.Get("Authorization")},
			[]string{"/gateway/v1/" + path + "?b=2&a=1", "Bearer " + providertest.OpenAIKey, "Basic YW5uOnB3"})
		wantNotIn(t, plain.Header, "ambient")
	}
}

func TestErrorsHoldNoCredential(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		http.Error(w, fmt.Sprint("denied ", providertest.OpenAIKey, req.URL, password, req.Header.Get("Authorization")), http.StatusForbidden)
	})
	base := strings.Replace(address, "//", "//ann:pass-word@", 1) + "?token=query-token"
	for _, m := range models {
		loop, _ := calling(m, base)
		_, err := loop.Run(t.Context(), goal("go"))
		wantIn(t, err, "denied")
		wantNotIn(t, err, providertest.OpenAIKey, "pass-word", "query-token", "YW5u")
	}
	wantEqual(t, "description", agent.Connection{BaseURL: base, Key: "k"}.String(), address)
}

// FuzzReply checks that no reply, however odd, spoils the request that follows it.
func FuzzReply(f *testing.F) {
	for _, m := range models {
		f.Add(finalReply(m.Format))
	}
	f.Add(`{"content":[{"type":"tool_use","input":"{"},{"type":"text"},{}],"stop_reason":"tool_use"}`)
	f.Add(`{"status":"completed","output":[{"type":"reasoning"},{"type":"function_call","name":"a","arguments":"["},7]}`)
	f.Add(`data: {"choices":[{"delta":{"reasoning_details":[1,{"text":"a"}],"tool_calls":[{"x":[],"function":{"name":"a"}}]}}]}` + "\n\ndata: [DONE]\n\n")
	f.Fuzz(func(t *testing.T, body string) {
		for _, m := range models {
			loop, tape := replaying(m, body)
			loop.MaxSteps, loop.Next = 2, func() (string, bool) { return "more", true }
			if _, err := loop.Run(t.Context(), goal("go")); err == nil {
				t.Fatal("the loop ended though the person had more to say")
			}
			for _, request := range tape.requests {
				if !json.Valid([]byte(request)) {
					t.Fatalf("not JSON: %s", request)
				}
			}
		}
	})
}
