package run

import (
	"cmp"
	"context"
	"slices"
)

// A Log is a run whose events are read as they are needed.
type Log struct {
	Metadata Metadata
	// Len is the number of events.
	Len int
	// Read returns count events from the one numbered from, all of which exist.
	Read func(ctx context.Context, from, count int) ([]Event, error)
}

// LogOf returns the Log of a run that is in memory.
func LogOf(m Metadata, events []Event) Log {
	return Log{m, len(events), func(_ context.Context, from, count int) ([]Event, error) {
		return events[from-1:][:count:count], nil
	}}
}

// Events returns those of the events numbered from to from+count-1 that exist.
func (l Log) Events(ctx context.Context, from, count int) ([]Event, error) {
	if from < 1 && count > 0 {
		from, count = 1, count+from-1
	}
	if from > l.Len || count <= 0 {
		return nil, nil
	}
	return l.Read(ctx, from, min(count, l.Len-from+1))
}

// maxStride bounds how many events a search reads at once. It starts with one,
// since most end there.
const maxStride = 256

// First returns the first event from number from on that matches, or the zero Event.
func (l Log) First(ctx context.Context, from int, matches func(Event) bool) (Event, error) {
	for stride := 1; from <= l.Len; from, stride = from+stride, min(2*stride, maxStride) {
		events, err := l.Events(ctx, from, stride)
		if err != nil {
			return Event{}, err
		}
		if i := slices.IndexFunc(events, matches); i >= 0 {
			return events[i], nil
		}
	}
	return Event{}, nil
}

// Last returns the last event up to number to that matches, or the zero Event.
// It tries them from there backwards.
func (l Log) Last(ctx context.Context, to int, matches func(Event) bool) (Event, error) {
	to = min(to, l.Len)
	for stride := 1; to >= 1; to, stride = to-stride, min(2*stride, maxStride) {
		events, err := l.Events(ctx, to-stride+1, stride)
		if err != nil {
			return Event{}, err
		}
		for _, e := range slices.Backward(events) {
			if matches(e) {
				return e, nil
			}
		}
	}
	return Event{}, nil
}

// HasFiles reports whether any of the run's folder was recorded.
func (l Log) HasFiles(ctx context.Context) (bool, error) {
	if !l.Metadata.StartSnapshot.IsZero() {
		return true, nil
	}
	// A detached fork has no folder, but the events that it took over may. Only
	// runtime events go without a snapshot from the start of a run that has them.
	l.Len = min(l.Len, l.takenOver())
	first, err := l.First(ctx, 1, func(e Event) bool { return e.Runtime == nil })
	return !first.Snapshot.IsZero(), err
}

// takenOver counts the events that a detached fork has from its base.
func (l Log) takenOver() int {
	if l.Metadata.IsDetached() {
		return l.Metadata.Agent.Detached.From
	}
	return 0
}

// SnapshotAfter returns the latest snapshot of the run's start and its first n
// events, or zero if files were not recorded.
func (l Log) SnapshotAfter(ctx context.Context, n int) (Hash, error) {
	if recorded, err := l.HasFiles(ctx); !recorded {
		return Hash{}, err
	}
	if l.Metadata.StartSnapshot.IsZero() {
		n = min(n, l.takenOver())
	}
	e, err := l.Last(ctx, n, func(e Event) bool { return !e.Snapshot.IsZero() })
	return cmp.Or(e.Snapshot, l.Metadata.StartSnapshot), err
}

// EndSnapshot returns the last that is known of the run's folder.
func (l Log) EndSnapshot(ctx context.Context) (Hash, error) {
	if !l.Metadata.EndSnapshot.IsZero() {
		return l.Metadata.EndSnapshot, nil
	}
	return l.SnapshotAfter(ctx, l.Len)
}

// EditableAt returns the snapshot into which a fork at e writes its files: the
// one before e or, since a round of calls is then made again, before e's round.
func (l Log) EditableAt(ctx context.Context, e Event) (Hash, error) {
	if recorded, err := l.HasFiles(ctx); !recorded {
		return Hash{}, err
	}
	caller, err := l.Caller(ctx, e)
	if err != nil {
		return Hash{}, err
	}
	return l.SnapshotAfter(ctx, cmp.Or(caller.Number, e.Number-1))
}

// Caller returns the model call that asked for e, or the zero Event.
func (l Log) Caller(ctx context.Context, e Event) (Event, error) {
	id, _ := e.Call()
	if id == "" {
		return Event{}, nil
	}
	return l.Last(ctx, e.Number-1, func(e Event) bool { return e.ID == id })
}
