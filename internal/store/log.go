package store

import (
	"context"
	"fmt"

	"github.com/retake/retake/internal/run"
)

// A Log is one run as it stood when it was opened. Its events are read as they
// are needed, and never come from another run that has since taken its id.
type Log struct {
	run.Log
	Version Version

	reader *Reader
}

// A Version names a state of one run. While Key is the same, events are only added.
type Version struct {
	Key    RunKey
	Events int
	// state changes with the metadata.
	state run.Hash
	live  bool
}

// Open returns the run that ref names, as Store.Resolve finds it.
func (r *Reader) Open(ctx context.Context, ref string) (*Log, error) {
	record, err := r.store.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	return r.log(record), nil
}

// OpenID returns the run with exactly this id.
func (r *Reader) OpenID(ctx context.Context, id string) (*Log, error) {
	record, err := r.store.record(ctx, id)
	if err != nil {
		return nil, err
	}
	return r.log(record), nil
}

func (r *Reader) log(record Record) *Log {
	l := Log{
		Log:     run.Log{Metadata: record.describe(), Len: record.Events},
		Version: Version{record.Key, record.Events, run.Sum(record.Metadata), record.Live},
	}
	return l.With(r)
}

// With returns the same run, read through r.
func (l Log) With(r *Reader) *Log {
	l.reader = r
	l.Read = (&l).read
	return &l
}

func (l *Log) read(ctx context.Context, from, count int) ([]run.Event, error) {
	events := make([]run.Event, 0, count)
	if err := l.Each(ctx, from, count, func(e run.Event) { events = append(events, e) }); err != nil {
		return nil, err
	}
	return events, nil
}

// Each calls visit with count events from the one numbered from, all of which exist.
func (l *Log) Each(ctx context.Context, from, count int, visit func(run.Event)) error {
	return l.each(ctx, from, count, func(number int, p Packed) error {
		e, err := l.reader.unpackEvent(ctx, p, number)
		if err == nil {
			visit(e)
		}
		return err
	})
}

// pageLength is how many events are asked of the backend at once.
const pageLength = 256

// each calls visit with the stored form of count events, from the one numbered from.
func (l *Log) each(ctx context.Context, from, count int, visit func(number int, p Packed) error) error {
	for end := from + count; from < end; {
		page, err := l.reader.store.backend.Page(ctx, l.Version.Key, from, min(end-from, pageLength))
		if err != nil {
			return fmt.Errorf("read run %q: %w", l.Metadata.ID, err)
		}
		if len(page) == 0 {
			return fmt.Errorf("read run %q: event %d is %w: the run was just removed, or `retake verify` will find damage",
				l.Metadata.ID, from, ErrNotFound)
		}
		for _, p := range page {
			if err := visit(from, p); err != nil {
				return fmt.Errorf("read event %d of run %q: %w", from, l.Metadata.ID, err)
			}
			from++
		}
	}
	return nil
}

// Common counts the events that two runs start with and that are the same in
// every byte, as those of a fork's shared start are. It reads none of them.
// The caller may know that there are at least some.
func (l *Log) Common(ctx context.Context, other *Log, atLeast int) (int, error) {
	most := min(l.Len, other.Len)
	if atLeast >= most {
		return most, nil
	}
	n, err := l.reader.store.backend.Common(ctx, l.Version.Key, other.Version.Key, atLeast, most)
	if err != nil {
		return 0, fmt.Errorf("compare run %q with %q: %w", l.Metadata.ID, other.Metadata.ID, err)
	}
	return n, nil
}
