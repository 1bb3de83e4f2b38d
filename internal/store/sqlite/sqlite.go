// Package sqlite keeps a store in one private folder, which many processes may
// use at once. The folder holds retake.db with SQLite's -wal and -shm files,
// locks/ and index/. Anything else in it is left alone.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	sqlitedriver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/retake/retake/internal/store"
)

const databaseName = "retake.db"

// Open opens the store in dir, creating or upgrading it if need be. It writes
// nothing to a store that is up to date, and refuses one from a newer version.
func Open(ctx context.Context, dir string) (*store.Store, error) {
	b, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, explain(err))
	}
	return store.New(b), nil
}

// A backend implements store.Backend.
type backend struct {
	dir   string
	pool  *sql.DB
	reads statements
	write *writer
	// reserve is the free space that the search index leaves to runs.
	reserve uint64

	mu     sync.Mutex
	leases map[*lease]bool
}

func open(ctx context.Context, dir string) (*backend, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, locksName), 0o700); err != nil {
		return nil, err
	}
	if err := createOnce(ctx, dir); err != nil {
		return nil, err
	}
	pool, err := connect(filepath.Join(dir, databaseName), "NORMAL")
	if err != nil {
		return nil, err
	}
	if err := upgrade(ctx, dir, pool); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &backend{dir: dir, pool: pool, reads: statements{from: pool}, write: &writer{pool: pool}, reserve: indexReserve, leases: map[*lease]bool{}}, nil
}

// connect opens a database that exists. With a write-ahead log, synchronous
// NORMAL loses no commit when a process dies, and stays whole when power fails.
func connect(path, synchronous string) (*sql.DB, error) {
	query := url.Values{"mode": {"rw"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", maxWait.Milliseconds()),
		"synchronous(" + synchronous + ")",
		"temp_store(MEMORY)",
	}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	connector, err := sqlitedriver.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	const connections = 12
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

func (b *backend) Close() error {
	err := errors.Join(b.write.close(), b.reads.close(), b.pool.Close())
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.leases {
		err = errors.Join(err, l.lock.Unlock())
	}
	clear(b.leases)
	return err
}

func (b *backend) Check(ctx context.Context) ([]string, error) {
	var faults []string
	err := b.reads.each(ctx, "PRAGMA integrity_check(20)", nil, func(rows *sql.Rows) error {
		var line string
		err := rows.Scan(&line)
		if line != "ok" {
			faults = append(faults, line)
		}
		return err
	})
	if code(err) == codes.SQLITE_CORRUPT {
		return append(faults, err.Error()), nil
	}
	return faults, err
}

// code returns the primary result code of an error from SQLite, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlitedriver.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// explain adds the likely cause and the next step to an error from SQLite.
func explain(err error) error {
	switch code(err) {
	case codes.SQLITE_FULL:
		return fmt.Errorf("the store's disk is full; what was stored before is safe; free some space, or choose another folder with --store: %w", err)
	case codes.SQLITE_IOERR:
		return fmt.Errorf("the store's disk is full, over a quota or failing; what was stored before is safe: %w", err)
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return fmt.Errorf("%s is damaged; restore it from a backup, or export the runs that still read: %w", databaseName, err)
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN:
		return fmt.Errorf("the store's folder and files must be writable, and its disk not full: %w", err)
	case codes.SQLITE_BUSY:
		return fmt.Errorf("another process has held the store for %v; resume or end it: %w", maxWait, err)
	}
	return err
}
