package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"os"

	"github.com/gofrs/flock"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// A lease implements store.Lease with a lock file.
type lease struct {
	backend *backend
	name    string
	lock    *flock.Flock
}

func (b *backend) Lease(ctx context.Context) (store.Lease, error) {
	l := &lease{backend: b, name: leasePrefix + rand.Text()}
	// Reap holds the write lock too, so it never sees the file before it is locked.
	err := b.write.transact(ctx, func(ctx context.Context, _ *tx) (err error) {
		l.lock, err = acquire(ctx, b.dir, l.name)
		return err
	})
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases[l] = true
	return l, nil
}

func (l *lease) Create(ctx context.Context, id string, metadata []byte, hidden bool) (key store.RunKey, err error) {
	err = l.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		other, err := l.backend.find(ctx, t, id)
		switch {
		case err != nil:
			return err
		case other.key == 0:
		case other.live || !other.hidden:
			return &store.RunError{ID: id, Err: store.ErrExists}
		default:
			if err := deleteRuns(ctx, t, "key = ?", other.key); err != nil {
				return err
			}
		}
		_, err = t.row(ctx, "INSERT INTO runs (id, lease, hidden, metadata) VALUES (?, ?, ?, ?) RETURNING key",
			[]any{id, l.name, hidden, metadata}, &key)
		return err
	})
	return key, err
}

func (l *lease) Adopt(ctx context.Context, id string) error {
	return l.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		key, err := l.backend.findIdle(ctx, t, id)
		if err != nil {
			return err
		}
		return t.run(ctx, []any{l.name, key}, "UPDATE runs SET lease = ? WHERE key = ?")
	})
}

func (l *lease) Save(ctx context.Context, key store.RunKey, metadata []byte) error {
	return l.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		if _, err := t.exec(ctx, "UPDATE runs SET metadata = ? WHERE key = ?", metadata, key); err != nil {
			return err
		}
		return t.run(ctx, []any{key}, "DELETE FROM tallies WHERE run = ?")
	})
}

func (l *lease) Pin(ctx context.Context, hashes []run.Hash) error {
	joined := join(hashes)
	return l.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		return t.run(ctx, []any{l.name, joined}, "INSERT INTO pins (lease, hashes) VALUES (?, ?)")
	})
}

func (l *lease) Commit(ctx context.Context, c store.Change) error {
	return l.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		for i := range c.Blobs {
			if _, err := insertBlob(ctx, t, &c.Blobs[i]); err != nil {
				return err
			}
		}
		for _, hash := range c.Needs {
			if err := needBlob(ctx, t, hash); err != nil {
				return err
			}
		}
		if len(c.Events) == 0 {
			return nil
		}
		for i := range c.Events {
			seq, err := insertBlob(ctx, t, &c.Events[i])
			if err != nil {
				return err
			}
			// OR FAIL spares SQLite a journal for the statement; the transaction is rolled back anyway.
			if _, err := t.exec(ctx, "INSERT OR FAIL INTO events VALUES (?, ?, ?)", int64(c.Run), int64(c.First+i), seq); err != nil {
				return err
			}
		}
		return t.run(ctx, []any{int64(c.Run), c.Tally}, "INSERT OR FAIL INTO tallies VALUES (?, ?) ON CONFLICT DO UPDATE SET data = excluded.data")
	})
}

func (l *lease) Release(ctx context.Context, keep bool) error {
	b := l.backend
	err := b.write.transact(ctx, func(ctx context.Context, t *tx) error {
		if !keep {
			if err := deleteRuns(ctx, t, "lease = ?", l.name); err != nil {
				return err
			}
		}
		if err := endLease(ctx, t, l.name); err != nil {
			return err
		}
		_, err := t.shrink(ctx)
		return err
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.leases, l)
	err = errors.Join(err, l.lock.Unlock())
	_ = os.Remove(l.lock.Path()) // Reap removes it otherwise
	return err
}

// endLease drops a lease's pins, and leaves its runs finished and visible.
func endLease(ctx context.Context, t *tx, name string) error {
	return t.run(ctx, []any{name},
		"DELETE FROM pins WHERE lease = ?",
		"UPDATE runs SET lease = NULL, hidden = 0 WHERE lease = ?")
}
