package storetest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// Text returns n bytes that depend only on seed, hardly compress, and may stand
// in a JSON string.
func Text(seed string, n int) []byte {
	raw := make([]byte, n)
	_, _ = rand.NewChaCha8(run.Sum([]byte(seed))).Read(raw) // never fails
	return base64.StdEncoding.AppendEncode(nil, raw)[:n]
}

// Blob names data.
func Blob(data []byte) run.Blob { return run.Blob{Hash: run.Sum(data), Data: data} }

// Folder returns the blobs of a snapshot that has a file in a subfolder: the
// file, the subfolder, and last the root.
func Folder(file run.Blob) []run.Blob {
	sub := Blob(run.Tree{{Name: "notes", Kind: run.KindFile, Mode: 0o644, Size: int64(len(file.Data)), Parts: []run.Hash{file.Hash}}}.Encode())
	root := Blob(run.Tree{{Name: "docs", Kind: run.KindDir, Mode: 0o755, Parts: []run.Hash{sub.Hash}}}.Encode())
	return []run.Blob{file, sub, root}
}

// Equal fails the test if got and want differ.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// An Agent writes a fictional run, and remembers what it wrote.
type Agent struct {
	*store.Writer
	// Events are as the store should give them back, and Blobs all that the run reaches.
	Events []run.Event
	Blobs  []run.Blob

	t       testing.TB
	history []byte
	file    run.Blob
}

// NewAgent creates a run.
func NewAgent(t testing.TB, s *store.Store, id string) *Agent {
	t.Helper()
	w, err := s.Create(t.Context(), run.Metadata{ID: id, CreatedAt: time.Unix(1e9, 0).UTC(), Status: run.StatusRunning})
	Check(t, err)
	return &Agent{Writer: w, t: t}
}

// Fork creates a run that shares all that a has written.
func (a *Agent) Fork(s *store.Store, id string) *Agent {
	a.t.Helper()
	f := NewAgent(a.t, s, id)
	f.Events, f.Blobs, f.history, f.file = slices.Clone(a.Events), slices.Clone(a.Blobs), slices.Clone(a.history), a.file
	Check(a.t, f.Append(a.t.Context(), nil, f.Events...))
	return f
}

// Turn changes a file and stores the folder, then a tool call with 2 KB of
// output, then the model call that carried it.
func (a *Agent) Turn() error {
	n := len(a.Events)
	seed := fmt.Sprint(a.Metadata().ID, "-", n)
	file := Blob(slices.Concat(a.file.Data, Text(seed+"file", 300)))
	file.Like = a.file.Hash
	folder := Folder(file)
	if err := a.Put(a.t.Context(), folder); err != nil {
		return err
	}
	output := fmt.Appendf(nil, `"<%s>"`, Text(seed, 2000))
	history := fmt.Appendf(slices.Clip(a.history), `{"role":"tool","content":%s},`, output)
	request := fmt.Appendf(nil, `{"messages":[%s{}]}`, history)
	events := []run.Event{
		{Type: run.TypeToolCall, ID: seed + "t", Number: n + 1, Snapshot: folder[2].Hash, Tool: &run.ToolCall{
			Name: "read", Arguments: []byte(`{"path": "a"}`), Result: run.Result{Output: output},
		}},
		{Type: run.TypeLLMCall, ID: seed + "m", Number: n + 2, DurationMS: 5, Snapshot: folder[2].Hash, Exchange: &run.Exchange{
			Format: run.FormatChat, Request: run.Sum(request), Status: 200, Header: map[string][]string{"Server": {"scripted"}},
			Response: []byte("data: \x00\xff\n\n" + seed), Model: "scripted", Prompt: "Read on.", Usage: run.Usage{InputTokens: 3, OutputTokens: 1},
		}},
	}
	body := a.Prepare(request)
	for _, e := range events {
		if err := a.Append(a.t.Context(), body, e); err != nil {
			return err
		}
		a.Events = append(a.Events, e)
	}
	a.Blobs, a.history, a.file = append(append(a.Blobs, folder...), Blob(request)), history, file
	return nil
}

// Turns takes n turns, and returns a.
func (a *Agent) Turns(n int) *Agent {
	a.t.Helper()
	for range n {
		Check(a.t, a.Turn())
	}
	return a
}

// End closes the run as ok, and returns a.
func (a *Agent) End() *Agent {
	a.t.Helper()
	Check(a.t, a.Update(a.t.Context(), func(m *run.Metadata) { m.Status = run.StatusOK }))
	Check(a.t, a.Close(a.t.Context()))
	return a
}

// Matches fails the test unless the run of this id in s is what a wrote.
func (a *Agent) Matches(s *store.Store, id string) {
	a.t.Helper()
	events, err := s.Events(a.t.Context(), id)
	Check(a.t, err)
	Equal(a.t, events, a.Events)
	reader := s.Reader()
	for _, b := range slices.Backward(a.Blobs) { // so that no base is cached
		data, err := reader.Blob(a.t.Context(), b.Hash)
		Check(a.t, err)
		if !bytes.Equal(data, b.Data) {
			a.t.Errorf("blob %.12s came back changed", b.Hash)
		}
	}
}
