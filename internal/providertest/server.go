// Package providertest is a scripted model provider for tests. It listens on
// loopback and speaks Anthropic Messages, OpenAI Chat Completions and OpenAI
// Responses, whole and streamed, well enough for the official SDKs, Claude Code
// and Codex.
//
// It imports nothing else of Retake, so that it is an independent check on
// package wire.
package providertest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The values of [Turn.Format].
const (
	Messages  = "messages"
	Chat      = "chat"
	Responses = "responses"
)

// The keys that [Server.Env] hands out. The server accepts any key, or none.
const (
	AnthropicKey = "sk-ant-scripted-dummy-key"
	OpenAIKey    = "sk-scripted-dummy-key"
)

// A Turn is one request for a model's reply.
type Turn struct {
	// N counts the server's turns from 1, in order of arrival.
	N      int
	Format string
	Stream bool
	Header http.Header
	URL    *url.URL
	// Body is the request's body, less any content encoding.
	Body  []byte
	Model string
	// System joins the system and developer text with newlines.
	System string
	// User holds the text of each user message that has any.
	User []string
	// Tools names the tools on offer.
	Tools []string
	// Results holds every tool result so far. Like User, it includes what came
	// before a previous_response_id.
	Results []Result
}

// A Result is what the agent says a tool gave back.
type Result struct {
	CallID, Name, Text string
	// IsError is set only by Messages, the one format that has such a mark.
	IsError bool
}

// A Reply is what a script has the model say.
type Reply struct {
	Text, Thinking string
	Calls          []Call
	// Status, if 300 or more, makes the reply an error with Text as its message.
	Status int
	Header http.Header
}

// A Call asks the agent to run a tool.
type Call struct {
	// ID is made up if empty.
	ID   string
	Name string
	// Arguments is a JSON object, "{}" if empty. For a Responses tool that the
	// request declares as custom, it is free text.
	Arguments string
}

// A Server is a running provider.
type Server struct {
	// URL has no /v1 and no trailing slash. Endpoints are told by how a path
	// ends, so any prefix may be added.
	URL string

	script func(Turn) Reply
	http   *httptest.Server

	mu     sync.Mutex
	turns  []Turn
	stored map[string]history // by response id
}

// New starts a provider that answers each turn with script, and closes it when
// the test ends. Concurrent requests call script concurrently.
func New(t testing.TB, script func(Turn) Reply) *Server {
	t.Helper()
	s := &Server{script: script, stored: map[string]history{}}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	t.Cleanup(s.Close)
	return s
}

// Close stops the server once its requests have ended. It may be called twice.
func (s *Server) Close() { s.http.Close() }

// Turns returns the turns so far. Calls to other endpoints are not turns.
func (s *Server) Turns() []Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.turns)
}

// Env returns the variables that point the official SDKs at the server.
func (s *Server) Env() []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + s.URL,
		"ANTHROPIC_API_KEY=" + AnthropicKey,
		"OPENAI_BASE_URL=" + s.URL + "/v1",
		"OPENAI_API_KEY=" + OpenAIKey,
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Request-Id", newID("req_"))
	body, err := readBody(r)
	if err != nil {
		writeError(w, r, http.StatusBadRequest, err.Error())
		return
	}
	post := func(end string) bool { return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, end) }
	switch {
	case r.Header.Get("Upgrade") != "":
		writeError(w, r, http.StatusUpgradeRequired, "the scripted provider has no WebSocket")
	case post("/messages"):
		s.serveTurn(w, r, Messages, body)
	case post("/chat/completions"):
		s.serveTurn(w, r, Chat, body)
	case post("/responses"):
		s.serveTurn(w, r, Responses, body)
	case post("/messages/count_tokens"):
		writeJSON(w, http.StatusOK, object{"input_tokens": tokens(len(body))})
	case post("/embeddings"):
		writeEmbeddings(w, r, body)
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		writeModels(w)
	default:
		writeError(w, r, http.StatusNotFound, fmt.Sprintf("no endpoint %s %s", r.Method, r.URL.Path))
	}
}

func (s *Server) serveTurn(w http.ResponseWriter, r *http.Request, format string, body []byte) {
	var req request
	if err := json.Unmarshal(body, &req); err != nil {
		writeError(w, r, http.StatusBadRequest, "read the request: "+err.Error())
		return
	}
	past, ok := s.recall(req.PreviousResponseID)
	if !ok {
		writeError(w, r, http.StatusBadRequest, fmt.Sprintf("previous response %q not found", req.PreviousResponseID))
		return
	}
	c := req.read(past)
	turn := s.add(Turn{
		Format: format, Stream: req.Stream, Header: r.Header.Clone(), URL: r.URL, Body: body,
		Model: req.Model, System: strings.Join(c.system, "\n"), User: c.user, Tools: c.toolNames(), Results: c.results,
	})

	a := answer{Reply: s.script(turn), turn: turn}
	for name, values := range a.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	if a.Status >= http.StatusMultipleChoices {
		writeError(w, r, a.Status, cmp.Or(a.Text, http.StatusText(a.Status)))
		return
	}
	a.Calls = slices.Clone(a.Calls)
	for i := range a.Calls {
		call := &a.Calls[i]
		call.ID = cmp.Or(call.ID, newID(callPrefix(format)))
		call.Arguments = cmp.Or(call.Arguments, "{}")
		c.called[call.ID] = call.Name
	}
	switch format {
	case Messages:
		a.writeMessage(w)
	case Chat:
		a.writeCompletion(w, req.StreamOptions.IncludeUsage)
	case Responses:
		a.writeResponse(w, s.remember(c.history), req.PreviousResponseID, c.tools)
	}
}

func (s *Server) add(turn Turn) Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	turn.N = len(s.turns) + 1
	s.turns = append(s.turns, turn)
	return turn
}

// remember keeps a history under a new response id.
func (s *Server) remember(h history) string {
	id := newID("resp_")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored[id] = h
	return id
}

// recall returns a copy of a response's history, which is empty for no id.
func (s *Server) recall(id string) (history, bool) {
	if id == "" {
		return history{called: map[string]string{}}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h, ok := s.stored[id]
	return history{user: slices.Clone(h.user), results: slices.Clone(h.results), called: maps.Clone(h.called)}, ok
}

func callPrefix(format string) string {
	if format == Messages {
		return "toolu_"
	}
	return "call_"
}

func newID(prefix string) string { return prefix + rand.Text() }
