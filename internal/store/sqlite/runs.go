package sqlite

import (
	"context"
	"database/sql"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

func (b *backend) Runs(ctx context.Context, filter store.Filter) ([]store.Record, error) {
	alive := map[string]bool{}
	for {
		records, leases, err := b.selectRuns(ctx, filter)
		if err != nil {
			return nil, explain(err)
		}
		// A writer whose lock is free may have finished since its row was read.
		// Only a row read after that shows whether it died.
		stale := false
		for i, name := range leases {
			if live, asked := alive[name]; name != "" && (live || !asked) {
				if alive[name], err = held(b.dir, name); err != nil {
					return nil, err
				}
				stale = stale || !alive[name]
			}
			records[i].Live = alive[name]
		}
		if !stale {
			return records, nil
		}
	}
}

func (b *backend) selectRuns(ctx context.Context, f store.Filter) (records []store.Record, leases []string, err error) {
	query := `SELECT key, id, coalesce(lease, ''), metadata, data,
			(SELECT coalesce(max(number), 0) FROM events WHERE events.run = key)
		FROM runs LEFT JOIN tallies ON tallies.run = key WHERE hidden <= ?`
	args := []any{f.Hidden}
	if f.ID != "" {
		query, args = query+" AND id = ?", append(args, f.ID)
	}
	if f.Prefix != "" {
		query, args = query+" AND id >= ? AND id < ?", append(args, f.Prefix, f.Prefix+"\U0010FFFF")
	}
	if f.Keys != nil {
		query, args = query+" AND key IN (SELECT value FROM json_each(?))", append(args, array(f.Keys))
	}
	query += " ORDER BY key DESC"
	if f.Limit > 0 {
		query, args = query+" LIMIT ?", append(args, f.Limit)
	}
	err = b.reads.each(ctx, query, args, func(rows *sql.Rows) error {
		var r store.Record
		var lease string
		err := rows.Scan(&r.Key, &r.ID, &lease, &r.Metadata, &r.Tally, &r.Events)
		records, leases = append(records, r), append(leases, lease)
		return err
	})
	return records, leases, err
}

func (b *backend) Events(ctx context.Context, key store.RunKey, skip int) (hashes []run.Hash, err error) {
	const query = "SELECT hash FROM events LEFT JOIN blobs ON seq = blob WHERE run = ? AND number > ? ORDER BY number"
	err = b.reads.each(ctx, query, []any{key, skip}, func(rows *sql.Rows) error {
		hashes = append(hashes, run.Hash{})
		return rows.Scan((*hashColumn)(&hashes[len(hashes)-1]))
	})
	return hashes, explain(err)
}

func (b *backend) Remove(ctx context.Context, ids []string) error {
	return b.write.transact(ctx, func(ctx context.Context, t *tx) error {
		for _, id := range ids {
			key, err := b.findIdle(ctx, t, id)
			if err != nil {
				return err
			}
			if err := deleteRuns(ctx, t, "key = ?", key); err != nil {
				return err
			}
		}
		return nil
	})
}

// A runState is what decides whether an id is free. Its key is 0 if no run has the id.
type runState struct {
	key          int64
	hidden, live bool
}

func (b *backend) find(ctx context.Context, t *tx, id string) (r runState, err error) {
	var lease sql.NullString
	_, err = t.row(ctx, "SELECT key, hidden, lease FROM runs WHERE id = ?", []any{id}, &r.key, &r.hidden, &lease)
	if err == nil && lease.Valid {
		r.live, err = held(b.dir, lease.String)
	}
	return r, err
}

// findIdle returns the key of a run that is visible and has no live writer.
func (b *backend) findIdle(ctx context.Context, t *tx, id string) (int64, error) {
	r, err := b.find(ctx, t, id)
	switch {
	case err != nil:
	case r.key == 0 || r.hidden:
		err = &store.RunError{ID: id, Err: store.ErrNotFound}
	case r.live:
		err = &store.RunError{ID: id, Err: store.ErrRunning}
	}
	return r.key, err
}

// deleteRuns deletes the runs that meet a condition with one parameter.
func deleteRuns(ctx context.Context, t *tx, condition string, arg any) error {
	return t.run(ctx, []any{arg},
		"DELETE FROM events WHERE run IN (SELECT key FROM runs WHERE "+condition+")",
		"DELETE FROM tallies WHERE run IN (SELECT key FROM runs WHERE "+condition+")",
		"DELETE FROM runs WHERE "+condition)
}
