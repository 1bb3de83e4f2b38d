package diff

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// A stretch is the events of one run that are aligned together.
type stretch struct {
	log run.Log
	// done counts the events before the stretch, and count those in it.
	done, count int
	entries     []*entry
}

// rest counts the run's events from the start of the stretch on.
func (s *stretch) rest() int { return s.log.Len - s.done }

// isCut reports whether the run goes on after the stretch.
func (s *stretch) isCut() bool { return s.count < s.rest() }

// chunkLength is how many events in a row one goroutine takes.
const chunkLength = 512

// maxWorkers bounds how many requests are in memory at once.
const maxWorkers = 8

// inChunks calls do for every chunk of each list, from several goroutines. It
// passes the list's index, and the chunk's start and end.
func inChunks(ctx context.Context, workers, size int, lengths []int, do func(ctx context.Context, list, from, to int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(cmp.Or(workers, runtime.GOMAXPROCS(0)), maxWorkers))
	for from := 0; from < slices.Max(lengths); from += size {
		for list, length := range lengths {
			if from < length {
				group.Go(fault.Caught(func() error { return do(ctx, list, from, min(from+size, length)) }))
			}
		}
	}
	return group.Wait()
}

// read fills two stretches' entries. A request that both have is not loaded:
// its hash stands for its content. If budget is not 0, a stretch of one chunk
// ends early once it has taken that many bytes.
func read(ctx context.Context, src snapshot.Source, sides [2]*stretch, budget, workers int) error {
	lengths := []int{sides[0].count, sides[1].count}
	var openings [2]run.Hash
	for i, s := range sides {
		s.entries = make([]*entry, s.count)
		if s.count == 0 {
			continue
		}
		first, err := s.log.First(ctx, 1, func(e run.Event) bool { return e.IsModelCall() || e.Number == s.done+s.count })
		if err != nil {
			return err
		}
		if first.IsModelCall() {
			openings[i] = first.Exchange.Request
		}
	}
	err := inChunks(ctx, workers, chunkLength, lengths, func(ctx context.Context, side, from, to int) error {
		s := sides[side]
		events, err := s.log.Events(ctx, s.done+from+1, to-from)
		for i := range events {
			s.entries[from+i] = newEntry(s.log.Metadata, &events[i], openings[side])
		}
		return err
	})
	if err != nil {
		return err
	}
	requests := [2]map[run.Hash]bool{sides[0].requests(), sides[1].requests()}
	return inChunks(ctx, workers, chunkLength, lengths, func(ctx context.Context, side, from, to int) error {
		s, reader := sides[side], requestReader{src: src}
		for i, e := range s.entries[from:to] {
			if budget > 0 && reader.read > budget && from+i >= minWindow {
				s.count, s.entries = from+i, s.entries[:from+i]
				break
			}
			if e.unread && !requests[1-side][e.event.Exchange.Request] {
				if err := reader.load(ctx, e.content); err != nil {
					return fmt.Errorf("run %s: %w", s.log.Metadata.ID, err)
				}
			}
			e.setKeys()
		}
		return nil
	})
}

func (s *stretch) requests() map[run.Hash]bool {
	requests := make(map[run.Hash]bool, len(s.entries)/2)
	for _, e := range s.entries {
		if x := e.event.Exchange; x != nil {
			requests[x.Request] = true
		}
	}
	return requests
}
