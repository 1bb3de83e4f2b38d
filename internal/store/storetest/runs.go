package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

func (s *suite) wantErr(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("got error %v, want %v", err, want)
	}
}

func (s *suite) metadata(ref string) run.Metadata {
	s.Helper()
	m, err := s.store.Resolve(s.Context(), ref)
	Check(s, err)
	return m
}

func exchange(number int) run.Event {
	return run.Event{Type: run.TypeLLMCall, ID: fmt.Sprint("e", number), Number: number, Exchange: &run.Exchange{Format: run.FormatPlain}}
}

func (s *suite) roundTrip() {
	ctx := s.Context()
	a := NewAgent(s, s.store, "a").Turns(5)
	rest := []run.Event{
		{Type: run.TypeDecision, ID: "d", Number: 11, Decision: &run.Decision{Decision: "go", Alternatives: []byte(`["<stay>"]`)}},
		{Type: run.TypeRuntime, ID: "r", Number: 12, Runtime: &run.Runtime{Kind: "now", Value: []byte("12345678901234567890")}},
		{Type: run.TypeToolCall, ID: "t", Number: 13, Tool: &run.ToolCall{Name: "none", Unanswered: true}},
		exchange(14),
	}
	empty := a.Prepare(nil)
	Check(s, a.Append(ctx, empty, rest...))
	Equal(s, rest[3].Exchange.Request, run.Hash{})
	rest[3].Exchange.Request = empty.Hash()
	a.Events, a.Blobs = append(a.Events, rest...), append(a.Blobs, Blob(nil))
	Check(s, a.Update(ctx, func(m *run.Metadata) { m.Command, m.ID = &run.Command{Args: []string{"a&b"}}, "other" }))
	a.End()

	other, _ := s.open()
	a.Matches(other, "a")
	m, err := other.Run(ctx, "a")
	Check(s, err)
	Equal(s, m, a.Metadata())
	Equal(s, m.Totals, run.Totals{Events: 14, ModelCalls: 5, ToolCalls: 6, Usage: run.Usage{InputTokens: 15, OutputTokens: 5}, DurationMS: 25})
	_, err = other.Reader().Blob(ctx, run.Sum([]byte("absent")))
	s.wantErr(err, store.ErrNotFound)
	Refused(s, a.Append(ctx, empty, exchange(15)), "closed")
	Check(s, a.Close(ctx))
	Sound(s, other)
}

func (s *suite) names() {
	ctx := s.Context()
	_, err := s.store.Resolve(ctx, run.Last)
	s.wantErr(err, store.ErrNotFound)
	for i, id := range []string{"3f2c07", "3f2a91", "3f", "é_1"} {
		w, err := s.store.Create(ctx, run.Metadata{ID: id, CreatedAt: time.Unix(int64(100-i), 0)})
		Check(s, err)
		Check(s, w.Close(ctx))
	}
	s.wantRuns("3f2c07", "3f2a91", "3f", "é_1")
	for ref, want := range map[string]string{"3f": "3f", "3f2a": "3f2a91", "é": "é_1", run.Last: "é_1"} {
		Equal(s, s.metadata(ref).ID, want)
	}
	_, err = s.store.Resolve(ctx, "3f2")
	Refused(s, err, `run "3f2" is ambiguous: 3f2a91, 3f2c07`)
	for _, ref := range []string{"", "%", "3_", "3F", "' OR 1 --"} {
		_, err = s.store.Resolve(ctx, ref)
		s.wantErr(err, store.ErrNotFound)
		_, err = s.store.Events(ctx, ref)
		s.wantErr(err, store.ErrNotFound)
	}
	_, err = s.store.Create(ctx, run.Metadata{ID: "3f"})
	s.wantErr(err, store.ErrExists)
	_, err = s.store.Create(ctx, run.Metadata{ID: "../x"})
	Refused(s, err, "cannot be named")
}

func (s *suite) liveness() {
	recorder, _ := s.open()
	a := NewAgent(s, recorder, "a").Turns(1)
	Check(s, a.Update(s.Context(), func(m *run.Metadata) { m.Workflow = "w" }))
	want := a.Turns(2).Metadata()
	Equal(s, want.Goal+want.Model, "Read on.scripted")
	Equal(s, s.metadata("a"), want)

	Check(s, recorder.Close())
	want.Status = run.StatusInterrupted
	Equal(s, s.metadata("a"), want)
	Equal(s, s.gc(), store.GCReport{Locks: 1})
	Equal(s, s.gc(), store.GCReport{})
	Equal(s, s.metadata("a"), want)
	a.Matches(s.store, "a")

	// What a client that hung up leaves behind is still stored.
	done, cancel := context.WithCancel(s.Context())
	cancel()
	b := NewAgent(s, s.store, "b")
	Check(s, b.Append(done, b.Prepare(nil), exchange(1)))
	Check(s, b.Close(done))
	Equal(s, s.metadata("b").Totals.Events, 1)
}

func (s *suite) reopening() {
	ctx := s.Context()
	recorder, _ := s.open()
	a := NewAgent(s, recorder, "a").Turns(40)
	for id, want := range map[string]error{"a": store.ErrRunning, "b": store.ErrNotFound} {
		if _, err := s.store.Reopen(ctx, id); !errors.Is(err, want) {
			s.Errorf("reopen %s: got %v, want %v", id, err, want)
		}
	}
	Check(s, recorder.Close())

	_, before := s.stored()
	var err error
	a.Writer, err = s.store.Reopen(ctx, "a")
	Check(s, err)
	s.gc() // which clears the dead lease, and not the run
	Equal(s, s.metadata("a").Status, run.StatusRunning)
	a.Turns(1).End().Matches(s.store, "a")
	Equal(s, s.metadata("a").Totals.Events, 82)
	if _, after := s.stored(); after-before > before/10 {
		s.Errorf("one turn in 41 took %d bytes, on top of %d", after-before, before)
	}
}

func (s *suite) badAppends() {
	ctx := s.Context()
	a := NewAgent(s, s.store, "a").Turns(1)
	before, _ := s.stored()
	absent := run.Sum([]byte("absent"))
	for cause, spoil := range map[string]func(*run.Event){
		"next event is number 4": func(e *run.Event) { e.Number = 5 },
		"is missing from":        func(e *run.Event) { e.Snapshot = absent },
		"is missing":             func(e *run.Event) { e.Exchange.Request = absent },
		"does not fit":           func(e *run.Event) { e.Type = run.TypeDecision },
		"not JSON": func(e *run.Event) {
			e.Type, e.Exchange, e.Tool = run.TypeToolCall, nil, &run.ToolCall{Arguments: []byte("{")}
		},
	} {
		bad := exchange(4)
		spoil(&bad)
		Refused(s, a.Append(ctx, a.Prepare([]byte("request")), exchange(3), bad), cause)
	}
	Refused(s, a.Append(ctx, nil, exchange(3)), "no request")
	Refused(s, a.Put(ctx, []run.Blob{{Hash: absent, Data: []byte("other")}}), "another hash")
	Refused(s, a.Put(ctx, []run.Blob{{Data: make([]byte, run.MaxBlob+1)}}), "limit is 256 MiB")
	after, _ := s.stored()
	Equal(s, after, before)
	a.Turns(1).End().Matches(s.store, "a")
}

func (s *suite) concurrency() {
	a := NewAgent(s, s.store, "a")
	var numbering sync.Mutex
	var conversations sync.WaitGroup
	for c := range 20 {
		conversations.Go(func() {
			for turn := range 5 {
				blob := Blob(Text(fmt.Sprint(c), 500*(turn+1)))
				body := a.Prepare(blob.Data)
				err := a.Put(s.Context(), Folder(Blob(Text("shared", 100*turn))))
				numbering.Lock()
				err = errors.Join(err, a.Append(s.Context(), body, exchange(a.Metadata().Totals.Events+1)))
				numbering.Unlock()
				if _, listed := s.store.Events(s.Context(), "a"); errors.Join(err, listed) != nil {
					s.Error(err, listed)
				}
			}
		})
	}
	conversations.Wait()
	Equal(s, a.End().Metadata().Totals.Events, 100)
	Sound(s, s.store)
}

func (s *suite) remove() {
	ctx := s.Context()
	NewAgent(s, s.store, "done").Turns(2).End()
	live := NewAgent(s, s.store, "live").Turns(2)
	s.wantErr(s.store.Remove(ctx, "done", "live"), store.ErrRunning)
	s.wantErr(s.store.Remove(ctx, "done", "unknown"), store.ErrNotFound)
	s.wantRuns("live", "done")
	Check(s, s.store.Remove(ctx, "done", "done"))
	Check(s, live.Discard(ctx))
	s.wantRuns()
	blobs, size := s.stored()
	Equal(s, s.gc(), store.GCReport{Blobs: blobs, Bytes: int64(size)})
	NewAgent(s, s.store, "done").Turns(1).End().Matches(s.store, "done")
}

// addRun adds a run with a file and an event to an import.
func (s *suite) addRun(b *store.Batch, id string) error {
	folder := Folder(Blob(Text(id, 100)))
	w, err := b.Add(run.Metadata{ID: id, Status: run.StatusRunning, EndSnapshot: folder[2].Hash})
	if err != nil {
		return err
	}
	return errors.Join(w.Put(s.Context(), folder), w.Append(s.Context(), w.Prepare([]byte(id)), exchange(1)))
}

func (s *suite) imports() {
	ctx := s.Context()
	Check(s, s.store.Import(ctx, func(b *store.Batch) error {
		err := errors.Join(s.addRun(b, "a"), s.addRun(b, "b"))
		s.wantRuns()
		Equal(s, s.gc(), store.GCReport{})
		return err
	}))
	s.wantRuns("b", "a")
	Equal(s, s.metadata("a").Status, run.StatusInterrupted)

	before, _ := s.stored()
	s.wantErr(s.store.Import(ctx, func(b *store.Batch) error { return errors.Join(s.addRun(b, "c"), s.addRun(b, "a")) }), store.ErrExists)
	s.wantErr(s.store.Import(ctx, func(b *store.Batch) error {
		_, err := b.Add(run.Metadata{ID: "d", StartSnapshot: run.Sum([]byte("absent"))})
		return errors.Join(err, s.addRun(b, "c"))
	}), store.ErrNotFound)
	s.wantRuns("b", "a")
	after, _ := s.stored()
	Equal(s, after, before)
	Sound(s, s.store)
}

func (s *suite) deadImport() {
	importer, _ := s.open()
	err := importer.Import(s.Context(), func(b *store.Batch) error {
		return errors.Join(s.addRun(b, "a"), s.addRun(b, "b"), importer.Close())
	})
	Refused(s, err, "closed")
	s.wantRuns()
	NewAgent(s, s.store, "a").End()
	Equal(s, s.gc().Locks, 1)
	blobs, _ := s.stored()
	Equal(s, blobs, 0)
}
