// Package store keeps runs: their metadata, events, requests and files.
//
// All content is a blob named by its SHA-256, and a blob may be held as a delta
// against another. So a conversation takes space in proportion to what each
// request adds, and a fork shares its base's events. A Store holds that logic;
// a Backend beneath it holds the bytes. The formats are in docs/formats.md.
package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
)

// A Store is safe for concurrent use, and many processes may share its backend.
type Store struct {
	backend Backend
	codec   *codec
}

// New returns a Store that owns backend.
func New(backend Backend) *Store { return &Store{backend: backend, codec: newCodec()} }

// Close closes the store. The run of a Writer that is still open is interrupted.
func (s *Store) Close() error { return s.backend.Close() }

// Run returns the metadata of the run with exactly this id.
func (s *Store) Run(ctx context.Context, id string) (run.Metadata, error) {
	record, err := s.record(ctx, id)
	if err != nil {
		return run.Metadata{}, err
	}
	return record.describe(), nil
}

func (s *Store) record(ctx context.Context, id string) (Record, error) {
	records, err := s.backend.Runs(ctx, Filter{ID: id, Limit: 1})
	if err != nil {
		return Record{}, fmt.Errorf("read run %q: %w", id, err)
	}
	if id == "" || len(records) == 0 {
		return Record{}, &RunError{id, ErrNotFound}
	}
	return records[0], nil
}

// Resolve returns the run that ref names: an id, the start of just one id, or
// run.Last for the run most recently put in the store.
func (s *Store) Resolve(ctx context.Context, ref string) (run.Metadata, error) {
	filter := Filter{Prefix: ref}
	if ref == run.Last || ref == "" {
		filter = Filter{Limit: 1}
	}
	records, err := s.backend.Runs(ctx, filter)
	if err != nil {
		return run.Metadata{}, fmt.Errorf("find run %q: %w", ref, err)
	}
	if ref == "" || len(records) == 0 {
		return run.Metadata{}, &RunError{ref, ErrNotFound}
	}
	ids := make([]string, len(records))
	for i, r := range records {
		if r.ID == ref || len(records) == 1 {
			return r.describe(), nil
		}
		ids[i] = r.ID
	}
	slices.Sort(ids)
	const shown = 8
	if len(ids) > shown {
		ids = append(ids[:shown], fmt.Sprintf("and %d more", len(ids)-shown))
	}
	return run.Metadata{}, fmt.Errorf("run %q is ambiguous: %s", ref, strings.Join(ids, ", "))
}

// List returns every run's metadata, newest first by CreatedAt.
func (s *Store) List(ctx context.Context) ([]run.Metadata, error) {
	records, err := s.backend.Runs(ctx, Filter{})
	if err != nil {
		return nil, fmt.Errorf("list runs: %w", err)
	}
	runs := make([]run.Metadata, len(records))
	for i, r := range records {
		runs[i] = r.describe()
	}
	slices.SortStableFunc(runs, func(a, b run.Metadata) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return runs, nil
}

// Events returns a run's events, with their responses. It reads of the
// requests only what tool calls quote.
func (s *Store) Events(ctx context.Context, id string) ([]run.Event, error) {
	record, err := s.record(ctx, id)
	if err != nil {
		return nil, err
	}
	hashes, err := s.backend.Events(ctx, record.Key, 0)
	if err != nil {
		return nil, fmt.Errorf("read run %q: %w", id, err)
	}
	if len(hashes) < record.Events {
		return nil, fmt.Errorf("read run %q: it has %d of its %d events: it was just removed, or `retake verify` will find damage",
			id, len(hashes), record.Events)
	}
	reader := s.Reader()
	events := make([]run.Event, len(hashes))
	for i, hash := range hashes {
		if events[i], err = reader.event(ctx, hash, i+1); err != nil {
			return nil, fmt.Errorf("read event %d of run %q: %w", i+1, id, err)
		}
	}
	return events, nil
}

// Remove deletes all of the runs, or none if one is unknown or live. Their
// forks stay whole. The space comes back with GC.
func (s *Store) Remove(ctx context.Context, ids ...string) error {
	return s.backend.Remove(ctx, slices.Compact(slices.Sorted(slices.Values(ids))))
}
