package search

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

const (
	// A batch, which is one transaction, ends at so much text or so many runs.
	batchSize, batchRuns = 4 << 20, 256
	// commitWait is how long past its deadline a batch waits for another process.
	commitWait = 20 * time.Millisecond
	// maxReadings bounds the unfinished runs whose conversation stays in memory.
	maxReadings = 4
)

// A deadline is when to stop reading runs. The zero one never passes.
type deadline struct{ time.Time }

func (d deadline) passed() bool { return !d.IsZero() && time.Now().After(d.Time) }

// bound returns a context that ends some time after d.
func (d deadline) bound(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	if d.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.Add(grace))
}

// A filler turns events into parts.
type filler struct {
	sifter   *sifter
	readings map[store.RunKey]*reading
}

// A task is a run whose events are indexed up to a point.
type task struct {
	run     *store.Summary
	indexed int
	tip     uint64
}

// backlog returns up to a batch of those runs that can be indexed further, and
// counts the events that all of them lack.
func (x *Index) backlog(runs []*store.Summary) (tasks []task, events int) {
	if x.trouble != nil {
		return nil, 0
	}
	for _, r := range runs {
		if e := x.entries[r.Key]; e != nil && e.indexed < r.Events && !e.damaged {
			if events += r.Events - e.indexed; len(tasks) < batchRuns {
				tasks = append(tasks, task{r, e.indexed, e.tip})
			}
		}
	}
	return tasks, events
}

// fill indexes runs, in order, until none can be indexed further or the deadline
// has passed. It reports whether there may be more to do.
func (x *Index) fill(ctx context.Context, runs []*store.Summary, until deadline) (more bool, err error) {
	waiting, cancel := until.bound(ctx, 0)
	defer cancel()
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-waiting.Done():
		return true, ctx.Err()
	}
	var last batch
	for renewed := false; ; {
		var next batch
		err := x.with(ctx, func() error {
			if x.settle(ctx, last, renewed) {
				renewed = true
				if err := x.update(ctx); err != nil {
					return err
				}
			}
			next.stored = x.stored
			next.tasks, _ = x.backlog(runs)
			return nil
		})
		if err != nil || len(next.tasks) == 0 || last.stored != nil && until.passed() {
			return len(next.tasks) > 0, err
		}
		last = next
		if last.err = x.filler.read(ctx, x.store, &last, until); last.err == nil && len(last.parts) > 0 {
			committing, cancel := until.bound(ctx, commitWait)
			last.err = last.stored.Add(committing, last.parts)
			cancel()
		}
	}
}

// A batch is one round of indexing, and what came of it.
type batch struct {
	stored  store.Index
	tasks   []task
	parts   []store.NewPart
	damaged []store.RunKey
	err     error
}

// settle acts on what came of a batch, once the mirror has had the chance to
// show it. It reports whether it discarded the index, which it does only once.
func (x *Index) settle(ctx context.Context, b batch, renewed bool) bool {
	if b.stored == nil || b.stored != x.stored || errors.Is(b.err, context.DeadlineExceeded) {
		return false
	}
	for _, key := range b.damaged {
		if e := x.entries[key]; e != nil {
			e.damaged = true
		}
	}
	// Only a part that the mirror does not know can keep a run from taking the next.
	refused := func(p store.NewPart) bool { return x.entries[p.Run] != nil && x.entries[p.Run].indexed == p.From }
	if b.err == nil && slices.ContainsFunc(b.parts, refused) {
		b.err = errForeign
	}
	if errors.Is(b.err, store.ErrBadIndex) && !renewed {
		x.discard(ctx)
		return true
	}
	if b.err != nil {
		x.suspend(b.err)
	}
	return false
}

// read makes the parts of a batch. It reads at least one event.
func (f *filler) read(ctx context.Context, s *store.Store, b *batch, until deadline) error {
	if f.sifter == nil {
		f.sifter, f.readings = new(sifter), map[store.RunKey]*reading{}
	}
	room := batchSize
	for _, t := range b.tasks {
		c := cutter{sifter: f.sifter}
		last, err := f.cut(ctx, s, t, &c, func() bool { return c.size >= room || until.passed() })
		switch {
		case ctx.Err() != nil || errors.Is(err, errForeign):
			return errors.Join(err, ctx.Err())
		case err != nil:
			b.damaged = append(b.damaged, t.run.Key)
		default:
			span := store.Span{Run: t.run.Key, From: t.indexed, To: last.Number, Data: newHeader(t.run, last, c.places).encode()}
			b.parts = append(b.parts, store.NewPart{Span: span, Passages: c.passages})
		}
		if room -= c.size; room <= 0 || until.passed() {
			break
		}
	}
	return nil
}

// cut gives c a task's events until there are no more or it has had enough, and
// returns the last.
func (f *filler) cut(ctx context.Context, s *store.Store, t task, c *cutter, enough func() bool) (last run.Event, err error) {
	g := f.readings[t.run.Key]
	delete(f.readings, t.run.Key)
	if g == nil || g.done != t.indexed {
		if g, last, err = resume(ctx, s, t.run, t.indexed); err != nil {
			return last, err
		}
		if t.indexed > 0 && eventMark(last) != t.tip {
			return last, errForeign
		}
	}
	for more := true; more; more = g.done < t.run.Events && !enough() {
		if last, err = g.next(ctx, t.run); err != nil {
			return last, err
		}
		c.begin(last)
		if err := g.text(ctx, last, c.add); err != nil {
			return last, err
		}
	}
	c.flush()
	if g.done < t.run.Events || t.run.Metadata.Status == run.StatusRunning {
		if len(f.readings) == maxReadings {
			delete(f.readings, slices.Min(slices.Collect(maps.Keys(f.readings))))
		}
		f.readings[t.run.Key] = g
	}
	return last, nil
}
