package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

func (s *suite) log(id string) *store.Log {
	s.Helper()
	l, err := s.store.Reader().Open(s.Context(), id)
	Check(s, err)
	return l
}

func (s *suite) paging() {
	ctx := s.Context()
	base := NewAgent(s, s.store, "base").Turns(5)
	base.Fork(s.store, "fork").Turns(2).End()
	early := s.log("base")
	base.Turns(1).End()
	NewAgent(s, s.store, "other").Turns(1).End()

	for _, c := range []struct{ from, count, start, end int }{{1, 3, 0, 3}, {9, 100, 8, 10}, {-1, 4, 0, 2}} {
		events, err := early.Events(ctx, c.from, c.count)
		Check(s, err)
		Equal(s, events, base.Events[c.start:c.end])
	}
	late := s.log("base")
	if late.Version == early.Version || late.Version.Key != early.Version.Key {
		s.Errorf("a run that went on has the versions %v and %v", early.Version, late.Version)
	}
	for other, want := range map[string]int{"base": 12, "fork": 10, "other": 0} {
		for _, known := range []int{0, want} {
			n, err := late.Common(ctx, s.log(other), known)
			Check(s, err)
			Equal(s, n, want)
		}
	}

	Check(s, s.store.Remove(ctx, "base"))
	NewAgent(s, s.store, "base").Turns(6).End()
	if events, err := late.Events(ctx, 1, 1); !errors.Is(err, store.ErrNotFound) {
		s.Errorf("a removed run gave %v, %v", events, err)
	}
}

func (s *suite) numbers() {
	ids := []string{"evt_1", "evt_10", "evt_11", "", `"<é>\`, strings.Repeat("long", 50), strings.Repeat("long", 50) + "er", "evt_2"}
	a := NewAgent(s, s.store, "a")
	for i, id := range ids {
		e := exchange(i + 1)
		e.ID = id
		Check(s, a.Append(s.Context(), a.Prepare([]byte("{}")), e))
	}
	l := s.log("a")
	for i, id := range append(ids, "evt_", "evt_100") {
		for _, from := range []int{1, 3} {
			want := i + 1
			if want < from || want > len(ids) {
				want = 0
			}
			got, err := l.Number(s.Context(), id, from)
			if err != nil || got != want {
				s.Errorf("from %d, %q is event %d, not %d: %v", from, id, got, want, err)
			}
		}
	}
}

// boundedChains reads the last event, request and file of long runs, each with nothing cached.
func (s *suite) boundedChains() {
	const turns = 1100
	ctx, system := s.Context(), Text("system", 1000)
	for id, c := range map[string]struct{ compactEvery, mostReads int }{"compacted": {50, 250}, "growing": {turns, 100}} {
		a := NewAgent(s, s.store, id)
		var request []byte
		var file run.Blob
		for n := range turns {
			if n%c.compactEvery == 0 {
				request = system
			}
			request = slices.Concat(request, Text(fmt.Sprint(id, n), 100))
			if n%4 == 0 {
				like := file.Hash
				file = Blob(slices.Concat(system, Text(fmt.Sprint(id, n), 100)))
				file.Like = like
				Check(s, a.Put(ctx, []run.Blob{file}))
			}
			Check(s, a.Append(ctx, a.Prepare(request), exchange(n+1)))
		}
		bounded := func(what string, most int, read func()) {
			before := s.spy.reads.Load()
			read()
			if reads := int(s.spy.reads.Load() - before); reads > most {
				s.Errorf("%s: the last %s took %d reads", id, what, reads)
			}
		}
		blob := func(want []byte) func() {
			return func() {
				got, err := s.store.Reader().Blob(ctx, run.Sum(want))
				Check(s, err)
				Equal(s, bytes.Equal(got, want), true)
			}
		}
		bounded("request", c.mostReads, blob(request))
		bounded("file", 64, blob(file.Data))
		bounded("event", 64, func() {
			_, err := s.log(id).Events(ctx, turns, 1)
			Check(s, err)
		})
		a.End()
	}
}
