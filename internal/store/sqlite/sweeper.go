package sqlite

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// vacuumPages is how many free pages one transaction gives back.
const vacuumPages = 1024

// pageSize is SQLite's default.
const pageSize = 4096

// A sweeper implements store.Sweeper.
type sweeper struct {
	backend *backend
	lock    *flock.Flock
}

func (b *backend) Sweeper(ctx context.Context) (store.Sweeper, error) {
	lock, err := acquire(ctx, b.dir, gcLock)
	if err != nil {
		return nil, err
	}
	return &sweeper{b, lock}, nil
}

func (s *sweeper) Close() error { return s.lock.Unlock() }

// step runs one of many transactions, after a pause long enough for a waiting
// writer to come first.
func (s *sweeper) step(ctx context.Context, do func(context.Context, *tx) error) error {
	if err := sleep(ctx, 2*maxPoll); err != nil {
		return err
	}
	return s.backend.write.transact(ctx, do)
}

func (s *sweeper) Reap(ctx context.Context) (dead int, err error) {
	dir := s.backend.dir
	err = s.backend.write.transact(ctx, func(ctx context.Context, t *tx) error {
		// A lease that was released has at most a file, which is about to go.
		inUse := map[string]bool{}
		files, err := os.ReadDir(filepath.Join(dir, locksName))
		if err != nil {
			return err
		}
		for _, f := range files {
			if strings.HasPrefix(f.Name(), leasePrefix) {
				inUse[f.Name()] = false
			}
		}
		err = t.each(ctx, "SELECT lease FROM runs WHERE lease NOT NULL UNION SELECT lease FROM pins", nil, func(rows *sql.Rows) error {
			var name string
			err := rows.Scan(&name)
			inUse[name] = true
			return err
		})
		if err != nil {
			return err
		}
		for name, used := range inUse {
			if live, err := held(dir, name); err != nil {
				return err
			} else if live {
				continue
			}
			_ = os.Remove(lockPath(dir, name)) // gone already, or left for the next time
			if !used {
				continue
			}
			dead++
			if err := deleteRuns(ctx, t, "hidden AND lease = ?", name); err != nil {
				return err
			}
			if err := endLease(ctx, t, name); err != nil {
				return err
			}
		}
		return nil
	})
	return dead, err
}

func (s *sweeper) Index(ctx context.Context, after int64) (entries []store.Entry, err error) {
	const query = `SELECT seq, hash, (SELECT hash FROM blobs WHERE seq = b.base), tree, length(data)
		FROM blobs AS b WHERE seq > ? ORDER BY seq`
	err = s.backend.reads.each(ctx, query, []any{after}, func(rows *sql.Rows) error {
		var e store.Entry
		err := rows.Scan(&e.Seq, (*hashColumn)(&e.Hash), (*hashColumn)(&e.Base), &e.Tree, &e.Size)
		entries = append(entries, e)
		return err
	})
	return entries, explain(err)
}

func (s *sweeper) Pins(ctx context.Context, cursor int64) (hashes []run.Hash, next int64, err error) {
	next = cursor
	err = s.backend.reads.each(ctx, "SELECT seq, hashes FROM pins WHERE seq > ? ORDER BY seq", []any{cursor}, func(rows *sql.Rows) error {
		var joined []byte
		err := rows.Scan(&next, &joined)
		for ; len(joined) >= hashSize; joined = joined[hashSize:] {
			hashes = append(hashes, run.Hash(joined))
		}
		return err
	})
	return hashes, next, explain(err)
}

func (s *sweeper) Delete(ctx context.Context, choose func() ([]run.Hash, error)) error {
	return s.step(ctx, func(ctx context.Context, t *tx) error {
		hashes, err := choose()
		if err != nil {
			return err
		}
		for _, hash := range hashes {
			if _, err := t.exec(ctx, "DELETE FROM blobs WHERE hash = ?", hash[:]); err != nil {
				return err
			}
		}
		t.logged += len(hashes) * pageSize
		return nil
	})
}

func (s *sweeper) Compact(ctx context.Context) error {
	for more := true; more; {
		err := s.step(ctx, func(ctx context.Context, t *tx) (err error) {
			t.logged += vacuumPages * pageSize
			more, err = t.shrink(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return explain(s.backend.write.truncateLog(ctx))
}
