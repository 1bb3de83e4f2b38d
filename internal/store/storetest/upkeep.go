package storetest

import (
	"fmt"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

func (s *suite) gcLive() {
	ctx := s.Context()
	a := NewAgent(s, s.store, "a")
	folder, stdin, unused := Folder(Blob([]byte("file"))), Blob([]byte("stdin")), Blob([]byte("unused"))
	Check(s, a.Append(ctx, a.Prepare(folder[1].Data))) // a tree is one however it came
	Check(s, a.Put(ctx, append(folder, stdin, unused)))
	Equal(s, s.gc().Blobs, 0)

	// A request that no event names is not kept, and the next does without it.
	Check(s, a.Append(ctx, a.Prepare(Text("request", 1000))))
	next := a.Prepare(Text("request", 2000))
	Equal(s, s.gc().Blobs, 1)
	Check(s, a.Append(ctx, next, exchange(1)))

	Check(s, a.Update(ctx, func(m *run.Metadata) {
		m.EndSnapshot, m.Command = folder[2].Hash, &run.Command{Stdin: stdin.Hash}
	}))
	a.End()
	Equal(s, s.gc().Blobs, 1)
	Sound(s, s.store)
}

// gcRevival uses garbage again after GC has marked, and before it deletes.
func (s *suite) gcRevival() {
	ctx := s.Context()
	base := NewAgent(s, s.store, "base").Turns(3).End()
	old := NewAgent(s, s.store, "old")
	same, like := Blob(Text("same", 500)), Blob(Text("like", 500))
	Check(s, old.Put(ctx, []run.Blob{same, like, Blob([]byte("garbage"))}))
	Check(s, old.Discard(ctx))
	Check(s, s.store.Remove(ctx, "base"))

	var fork *Agent
	newer := Blob(Text("like", 600))
	newer.Like = like.Hash
	s.spy.beforeDelete = func() {
		s.spy.beforeDelete = nil
		fork = base.Fork(s.store, "fork")
		Check(s, fork.Put(ctx, []run.Blob{same}))
		passing := NewAgent(s, s.store, "passing")
		Check(s, passing.Put(ctx, []run.Blob{newer}))
		Check(s, passing.Discard(ctx))
	}
	Equal(s, s.gc().Blobs, 1)
	fork.Blobs = append(fork.Blobs, same, newer)
	fork.End().Matches(s.store, "fork")
}

func (s *suite) gcBetweenBatches() {
	ctx := s.Context()
	a := NewAgent(s, s.store, "a").Turns(3)
	// The trees are older than their file, and many blobs lie between bases and their deltas.
	folder := Folder(Blob(Text("late", 100)))
	blobs := []run.Blob{folder[2], folder[1]}
	for i := range 1500 {
		blobs = append(blobs, Blob(fmt.Append(nil, i)))
	}
	Check(s, a.Put(ctx, append(blobs, folder[0])))
	a.Turns(3)
	a.Blobs = append(a.Blobs, folder...)
	Check(s, a.Discard(ctx))

	batches := 0
	s.spy.beforeDelete = func() {
		batches++
		reader := s.store.Reader()
		for _, b := range a.Blobs {
			if stored, err := s.spy.Has(ctx, []run.Hash{b.Hash}); err == nil && !stored[0] {
				continue
			}
			_, err := reader.Blob(ctx, b.Hash)
			Check(s, err)
			tree, _ := run.DecodeTree(b.Data)
			for _, e := range tree {
				_, err := reader.Blob(ctx, e.Parts[0])
				Check(s, err)
			}
		}
	}
	s.gc()
	left, _ := s.stored()
	Equal(s, []int{batches, left}, []int{3, 0})
}

func (s *suite) damage() {
	ctx := s.Context()
	base := NewAgent(s, s.store, "base").Turns(2).End()
	base.Fork(s.store, "fork").Turns(1).End()
	NewAgent(s, s.store, "other").Turns(1).End()
	report, err := s.store.Verify(ctx)
	Check(s, err)
	Equal(s, report, store.VerifyReport{Runs: 3, Events: 12, Blobs: 24, Damaged: []string{}, Problems: []store.Problem{}})

	record, err := store.EncodeEvent(base.Events[1])
	Check(s, err)
	for _, b := range append(slices.Clone(base.Blobs), Blob(record)) {
		s.spy.tamper = func(p *store.Packed) {
			if p.Hash == b.Hash {
				p.Data[len(p.Data)*2/3] ^= 0x10
			}
		}
		report, err := s.store.Verify(ctx)
		Check(s, err)
		Equal(s, report.Damaged, []string{"base", "fork"})
		report, err = s.store.Verify(ctx, "other")
		Check(s, err)
		Equal(s, report.OK(), true)
	}
	_, err = s.store.Events(ctx, "fork")
	Refused(s, err, `event 2 of run "fork"`)
	_, err = s.store.GC(ctx)
	Refused(s, err, "cannot tell what run")
	Check(s, s.store.Remove(ctx, "base", "fork"))
	s.gc()
	Sound(s, s.store)
	_, err = s.store.Verify(ctx, "base")
	s.wantErr(err, store.ErrNotFound)
}

func (s *suite) loop() {
	a := NewAgent(s, s.store, "a").Turns(6)
	request := func(turn int) run.Hash { return a.Events[2*turn+1].Exchange.Request }
	s.spy.tamper = func(p *store.Packed) {
		if p.Hash == request(1) {
			p.Base = request(3)
		}
	}
	_, err := s.store.Reader().Blob(s.Context(), request(5))
	Refused(s, err, "loop")
}
