package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	codes "modernc.org/sqlite/lib"
)

// Migrations are numbered from 1 without gaps, so their count is the version.
//
//go:embed migrations/*.sql
var migrations embed.FS

// oldestUsable is the oldest schema that serves as it is, though more slowly,
// when a full or read-only disk keeps it from being upgraded.
const oldestUsable = 1

// createOnce makes the database if there is none. It is built under another
// name, so that no process ever opens half of one.
func createOnce(ctx context.Context, dir string) error {
	path := filepath.Join(dir, databaseName)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return withSetupLock(ctx, dir, func() error {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		draft := path + ".new"
		// A log left by a killed set-up, or by a deleted database, would be taken for this one's.
		for _, name := range []string{draft + "-journal", draft + "-wal", draft + "-shm", path + "-wal", path + "-shm"} {
			if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		// SQLite gives its other files the mode of this one.
		file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(build(ctx, draft), file.Sync(), file.Close()); err != nil {
			return err
		}
		return os.Rename(draft, path)
	})
}

func build(ctx context.Context, path string) error {
	db, err := connect(path, "OFF")
	if err != nil {
		return err
	}
	// Incremental vacuuming lets GC shrink the file in short steps.
	if _, err = db.ExecContext(ctx, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"); err == nil {
		err = migrate(ctx, db)
	}
	return errors.Join(err, db.Close())
}

// upgrade brings a database to this version's schema.
func upgrade(ctx context.Context, dir string, db *sql.DB) error {
	known, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	var version int
	err = db.QueryRowContext(ctx, "SELECT max(version_id) FROM goose_db_version").Scan(&version)
	switch {
	case code(err) == codes.SQLITE_ERROR:
		return fmt.Errorf("%s is not a Retake database: %w", databaseName, err)
	case err != nil || version == len(known):
		return err
	case version > len(known):
		return fmt.Errorf("a newer Retake made it (schema %d, and this one knows %d): upgrade Retake, or choose another folder with --store",
			version, len(known))
	}
	err = withSetupLock(ctx, dir, func() error { return migrate(ctx, db) })
	if version >= oldestUsable {
		return ctx.Err() // the next to open it tries again
	}
	return err
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func withSetupLock(ctx context.Context, dir string, do func() error) error {
	lock, err := acquire(ctx, dir, setupLock)
	if err != nil {
		return err
	}
	return errors.Join(do(), lock.Unlock())
}
