package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	codes "modernc.org/sqlite/lib"
)

const (
	// maxWait bounds the wait for another process to finish writing.
	maxWait = time.Minute
	// maxPoll is the longest pause between two tries for the write lock. SQLite's
	// own pauses grow to 100 ms, which would starve a recorder beside a busy writer.
	maxPoll = 2 * time.Millisecond

	// checkpointAfter is roughly how much is logged between two checkpoints in
	// the background, and commitWeight what a commit logs besides its blobs.
	checkpointAfter = 16 << 20
	commitWeight    = 32 << 10
	// logPages is the length of the log at which a commit itself checkpoints.
	// The log starts over only if a checkpoint ends between two commits, which
	// under constant writing one in the background never does.
	logPages = 32 << 10
)

// A writer runs the process's transactions, one at a time, on one connection.
type writer struct {
	pool *sql.DB
	// checkpointing is held during a checkpoint, and is taken before mu.
	checkpointing sync.Mutex

	// mu is held during a transaction, and guards the fields below.
	mu     sync.Mutex
	conn   *sql.Conn
	tx     tx
	closed bool
}

// A tx is an open transaction.
type tx struct {
	statements
	// logged estimates the bytes written since the last checkpoint.
	logged int
}

// transact runs do in a transaction. Ctx bounds only the wait for other
// processes; do gets a context that is never done, which also spares the driver
// a goroutine for each statement.
func (w *writer) transact(ctx context.Context, do func(context.Context, *tx) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	steady := context.WithoutCancel(ctx)
	if err := w.connect(steady); err != nil {
		return explain(err)
	}
	if err := w.begin(ctx); err != nil {
		return explain(err)
	}
	err := do(steady, &w.tx)
	if err == nil {
		_, err = w.tx.exec(steady, "COMMIT")
	}
	if err != nil {
		_, _ = w.tx.exec(steady, "ROLLBACK") // fails if SQLite has already rolled back
		return explain(err)
	}
	if w.tx.logged += commitWeight; w.tx.logged > checkpointAfter && w.checkpointing.TryLock() {
		w.tx.logged = 0
		go func() {
			defer w.checkpointing.Unlock()
			// After a failure the commits are still in the log, for the next checkpoint.
			_, _ = w.pool.ExecContext(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
	return nil
}

func (w *writer) connect(ctx context.Context) error {
	if w.closed {
		return errors.New("the store is closed")
	}
	if w.conn != nil {
		return nil
	}
	conn, err := w.pool.Conn(ctx)
	if err != nil {
		return err
	}
	settings := fmt.Sprintf(`PRAGMA cache_size = -16384; PRAGMA secure_delete = FAST;
		PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d; PRAGMA busy_timeout = 0`, logPages, 2*checkpointAfter)
	if _, err := conn.ExecContext(ctx, settings); err != nil {
		return errors.Join(err, conn.Close())
	}
	w.conn, w.tx.from = conn, conn
	return nil
}

func (w *writer) begin(ctx context.Context) error {
	steady := context.WithoutCancel(ctx)
	start := time.Now()
	for pause := maxPoll / 32; ; pause = min(2*pause, maxPoll) {
		_, err := w.tx.exec(steady, "BEGIN IMMEDIATE")
		if code(err) != codes.SQLITE_BUSY || time.Since(start) > maxWait {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// truncateLog empties the log, unless another connection is using it.
func (w *writer) truncateLog(ctx context.Context) error {
	w.checkpointing.Lock()
	defer w.checkpointing.Unlock()
	// The passive checkpoint does the copying, without holding up writers.
	if _, err := w.pool.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.connect(ctx); err != nil {
		return err
	}
	_, err := w.tx.exec(context.WithoutCancel(ctx), "PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

func (w *writer) close() error {
	w.checkpointing.Lock()
	defer w.checkpointing.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	wasOpen := w.conn != nil && !w.closed
	if w.closed = true; !wasOpen {
		return nil
	}
	return errors.Join(w.tx.close(), w.conn.Close())
}

// run executes queries that take the same arguments.
func (t *tx) run(ctx context.Context, args []any, queries ...string) error {
	for _, query := range queries {
		if _, err := t.exec(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// shrink cuts up to vacuumPages free pages off the file, and reports whether more remain.
func (t *tx) shrink(ctx context.Context) (more bool, err error) {
	if _, err := t.exec(ctx, fmt.Sprintf("PRAGMA incremental_vacuum(%d)", vacuumPages)); err != nil {
		return false, err
	}
	var free int
	_, err = t.row(ctx, "PRAGMA freelist_count", nil, &free)
	return free > 0, err
}
