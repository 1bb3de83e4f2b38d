package storetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

func (s *suite) catalog() {
	ctx, catalog := s.Context(), s.store.Catalog()
	other, _ := s.open()
	agrees := func(runs int) *store.Roll {
		s.Helper()
		roll, err := catalog.Roll(ctx)
		Check(s, err)
		got := []run.Metadata{}
		for _, r := range roll.Runs {
			got = append(got, r.Metadata)
		}
		want, err := other.List(ctx)
		Check(s, err)
		Equal(s, got, want)
		Equal(s, len(got), runs)
		if again, _ := catalog.Roll(ctx); again != roll {
			s.Error("the roll changed while no run did")
		}
		return roll
	}
	agrees(0)
	NewAgent(s, other, "old").Turns(1).End()
	old := agrees(1).Runs[0]
	live := NewAgent(s, other, "live")
	agrees(2)
	live.Turns(1)
	agrees(2)
	live.End()
	if agrees(2).Runs[1] != old {
		s.Error("a run that had not changed was read again")
	}

	// A run is resumed and ends between two looks, and another's name is reused.
	w, err := other.Reopen(ctx, "old")
	Check(s, err)
	Check(s, w.Update(ctx, func(m *run.Metadata) { m.Status = run.StatusFailed }))
	Check(s, w.Close(ctx))
	Check(s, other.Remove(ctx, "live"))
	NewAgent(s, other, "live").End()
	agrees(2)

	dying, _ := s.open()
	NewAgent(s, dying, "killed").Turns(1)
	agrees(3)
	Check(s, dying.Close())
	Equal(s, agrees(3).Runs[0].Metadata.Status, run.StatusInterrupted)

	Check(s, other.Import(ctx, func(b *store.Batch) error {
		for i := range 3 {
			if _, err := b.Add(run.Metadata{ID: fmt.Sprint("i", i), CreatedAt: time.Unix(int64(i)*8e8, 0).UTC()}); err != nil {
				return err
			}
		}
		agrees(3)
		return nil
	}))
	agrees(6)
}

func (s *suite) openIndex(of *store.Store) store.Index {
	index, err := of.Index(s.Context())
	Check(s, err)
	s.Cleanup(func() { Check(s, index.Close()) })
	return index
}

// part makes a part of a stored run, with one passage for each text.
func (s *suite) part(id string, from, to int, texts ...string) store.NewPart {
	records, err := s.spy.Runs(s.Context(), store.Filter{ID: id})
	Check(s, err)
	p := store.NewPart{Span: store.Span{Run: records[0].Key, From: from, To: to, Data: []byte(id)}}
	for _, text := range texts {
		p.Passages = append(p.Passages, store.Passage{Hash: run.Sum([]byte(text)), Sieve: []byte("sieve of " + text), Text: []byte(text)})
	}
	return p
}

// wantParts checks the parts after a Seq, each as its data, its span and its
// texts, and returns them.
func (s *suite) wantParts(index store.Index, after int64, want ...string) []store.Part {
	s.Helper()
	parts, err := index.Parts(s.Context(), after)
	Check(s, err)
	var got []string
	for _, p := range parts {
		line := fmt.Sprintf("%s %d-%d", p.Data, p.From, p.To)
		for _, id := range p.Passages {
			line += " " + s.passage(index, id)
		}
		got = append(got, line)
	}
	Equal(s, got, want)
	return parts
}

// passage returns a passage's text, or "" if it is not stored.
func (s *suite) passage(index store.Index, id store.PassageID) (text string) {
	s.Helper()
	sieve := "sieve of "
	into := func(to *string) func(store.PassageID, []byte) error {
		return func(got store.PassageID, data []byte) error {
			Equal(s, got, id)
			*to = string(data)
			return nil
		}
	}
	Check(s, index.Texts(s.Context(), []store.PassageID{id}, into(&text)))
	Check(s, index.Sieves(s.Context(), []store.PassageID{id}, into(&sieve)))
	Equal(s, sieve, "sieve of "+text)
	return text
}

func (s *suite) indexParts() {
	NewAgent(s, s.store, "a").End()
	NewAgent(s, s.store, "b").End()
	other, _ := s.open()
	mine, theirs := s.openIndex(s.store), s.openIndex(other)
	Check(s, mine.Add(s.Context(), []store.NewPart{s.part("a", 0, 2, "x", "y", "x"), s.part("b", 0, 1)}))
	first := s.wantParts(theirs, 0, "a 0-2 x y x", "b 0-1")

	Check(s, theirs.Add(s.Context(), []store.NewPart{s.part("a", 0, 3, "again"), s.part("a", 4, 5, "gap"), s.part("b", 1, 2, "y")}))
	second := s.wantParts(mine, first[1].Seq, "b 1-2 y")
	Equal(s, second[0].Passages[0], first[0].Passages[1])
}

func (s *suite) indexPruning() {
	ctx := s.Context()
	Check(s, s.store.PruneIndex(ctx))
	if index, err := s.spy.Index(ctx, false); index != nil || err != nil {
		s.Fatalf("before its first use there is an index %v, or the error %v", index, err)
	}
	NewAgent(s, s.store, "kept").End()
	NewAgent(s, s.store, "gone").End()
	index, late := s.openIndex(s.store), s.part("gone", 0, 1, "late")
	Check(s, index.Add(ctx, []store.NewPart{s.part("kept", 0, 1, "shared"), s.part("gone", 0, 1, "own", "shared", "own")}))
	gone := s.wantParts(index, 0, "kept 0-1 shared", "gone 0-1 own shared own")[1]

	Check(s, s.store.Remove(ctx, "gone"))
	Check(s, s.store.PruneIndex(ctx))
	Check(s, index.Add(ctx, []store.NewPart{late, s.part("kept", 1, 2, "new")}))
	s.wantParts(index, 0, "kept 0-1 shared", "kept 1-2 new")
	s.wantParts(index, gone.Seq, "kept 1-2 new")
	Equal(s, s.passage(index, gone.Passages[0]), "")
}

func (s *suite) indexDiscarding() {
	NewAgent(s, s.store, "a").End()
	other, _ := s.open()
	mine, theirs := s.openIndex(s.store), s.openIndex(other)
	Check(s, mine.Add(s.Context(), []store.NewPart{s.part("a", 0, 1, "old")}))
	s.wantParts(theirs, 0, "a 0-1 old")
	Check(s, mine.Discard(s.Context()))

	fresh := s.openIndex(s.store)
	Check(s, fresh.Add(s.Context(), []store.NewPart{s.part("a", 0, 1, "new")}))
	if _, err := theirs.Parts(s.Context(), 0); !errors.Is(err, store.ErrBadIndex) {
		s.Errorf("a discarded index gives the error %v", err)
	}
	Check(s, theirs.Discard(s.Context()))
	s.wantParts(fresh, 0, "a 0-1 new")
}
