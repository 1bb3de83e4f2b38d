package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/retake/retake/internal/store"
)

const (
	// indexFolder holds the search index, in a file named for its version, for
	// the identity of the store's database, and for when it was made. No name is
	// used twice, so a process that has a deleted index open cannot harm the next.
	indexFolder = "index"
	indexLock   = "index"
	// indexVersion rises with any change to indexSchema. Package search marks
	// its own data.
	indexVersion = 1
	// indexReserve is the free space below which the index stops growing.
	indexReserve = 128 << 20
)

// Each row's data starts with a checksum: SQLite has none of its own.
const indexSchema = `
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
CREATE TABLE parts (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    run      INTEGER NOT NULL,
    first    INTEGER NOT NULL,
    last     INTEGER NOT NULL,
    passages BLOB    NOT NULL, -- ids, as varints
    data     BLOB    NOT NULL,
    UNIQUE (run, last)
) STRICT;
CREATE TABLE passages (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB    NOT NULL UNIQUE,
    uses INTEGER NOT NULL
) STRICT;
CREATE TABLE sieves (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
CREATE TABLE texts (id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
PRAGMA journal_mode = WAL;`

func (b *backend) Index(ctx context.Context, create bool) (store.Index, error) {
	folder := filepath.Join(b.dir, indexFolder)
	if _, err := os.Stat(folder); !create && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var token string
	if _, err := b.reads.row(ctx, "SELECT token FROM identity", nil, &token); err != nil {
		if !create { // whatever is there belongs to another database
			return nil, os.RemoveAll(folder)
		}
		return nil, fmt.Errorf("%s could not be upgraded, as its disk is full or read-only: %w", databaseName, err)
	}
	lock, err := acquire(ctx, b.dir, indexLock)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock() //nolint:errcheck // closing the file lets go of it anyway

	prefix := fmt.Sprintf("%d-%s-", indexVersion, token)
	path, err := keepLatest(folder, prefix)
	if err == nil && path == "" && create {
		path = filepath.Join(folder, fmt.Sprintf("%s%016x.db", prefix, time.Now().UnixNano()))
		if err = b.roomForIndex(0); err == nil {
			err = buildIndex(ctx, path)
		}
	}
	if err != nil || path == "" {
		return nil, explain(err)
	}
	pool, err := connect(path, "NORMAL")
	if err != nil {
		return nil, err
	}
	return &index{backend: b, path: path, pool: pool, reads: statements{from: pool}, write: &writer{pool: pool}}, nil
}

// roomForIndex fails if so many more bytes of index would take the space that recording needs.
func (b *backend) roomForIndex(bytes uint64) error {
	if free, known := freeSpace(b.dir); known && free < b.reserve+bytes {
		return fmt.Errorf("the store's disk is nearly full, and its last %d MiB are left to runs: free some space", b.reserve>>20)
	}
	return nil
}

// keepLatest returns the latest index whose name has the prefix, if any, and
// deletes all else in the folder.
func keepLatest(folder, prefix string) (path string, err error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	files, err := os.ReadDir(folder)
	latest := ""
	for _, f := range files {
		if strings.HasPrefix(f.Name(), prefix) && strings.HasSuffix(f.Name(), ".db") {
			latest, path = f.Name(), filepath.Join(folder, f.Name())
		}
	}
	for _, f := range files {
		if latest == "" || !strings.HasPrefix(f.Name(), latest) {
			_ = os.Remove(filepath.Join(folder, f.Name())) // on Windows, once nobody has it open
		}
	}
	return path, err
}

// buildIndex makes an empty index under another name, so that none is ever half made.
func buildIndex(ctx context.Context, path string) error {
	draft := path + ".new"
	// SQLite gives its other files the mode of this one.
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := connect(draft, "OFF")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, indexSchema)
	if err = errors.Join(err, db.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return os.Rename(draft, path)
}

// An index implements store.Index.
type index struct {
	backend *backend
	path    string
	pool    *sql.DB
	reads   statements
	write   *writer
}

func (x *index) Close() error {
	return errors.Join(x.write.close(), x.reads.close(), x.pool.Close())
}

func (x *index) Discard(context.Context) (err error) {
	_ = x.Close() // what it fails to save is about to go
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if failure := os.Remove(x.path + suffix); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// present fails if the index has been deleted, which its connections do not notice.
func (x *index) present() error {
	_, err := os.Stat(x.path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: it was deleted", store.ErrBadIndex)
	}
	return err
}

// judge marks an error that a new index would cure.
func (x *index) judge(err error) error {
	switch code(err) {
	case 0:
		return err
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB, codes.SQLITE_ERROR, codes.SQLITE_CONSTRAINT:
		return fmt.Errorf("%w: it is damaged", store.ErrBadIndex)
	}
	return errors.Join(err, x.present())
}

// logged returns the size of a database's log.
func logged(path string) int64 {
	info, err := os.Stat(path + "-wal")
	if err != nil {
		return 0
	}
	return info.Size()
}
