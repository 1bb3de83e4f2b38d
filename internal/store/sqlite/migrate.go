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

//go:embed migrations/*.sql additions/*.sql
var scripts embed.FS

// A series is a folder of scripts, numbered from 1 without gaps, with the table
// that tells which have been applied.
type series struct{ folder, table string }

// Migrations change the schema in ways that an older Retake must refuse.
// Additions do not, and are counted apart, so that a user's program that was
// built with an older library can go on sharing the store.
func migrations() series { return series{"migrations", "goose_db_version"} }
func additions() series  { return series{"additions", "goose_additions"} }

// versions returns the number of the last script that a database has had, and of the last that there is.
func (s series) versions(ctx context.Context, db *sql.DB) (applied, known int, err error) {
	files, err := scripts.ReadDir(s.folder)
	if err == nil {
		err = db.QueryRowContext(ctx, "SELECT max(version_id) FROM "+s.table).Scan(&applied)
	}
	return applied, len(files), err
}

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
	version, known, err := migrations().versions(ctx, db)
	switch {
	case code(err) == codes.SQLITE_ERROR:
		return fmt.Errorf("%s is not a Retake database: %w", databaseName, err)
	case err != nil:
		return err
	case version > known:
		return fmt.Errorf("a newer Retake made it (schema %d, and this one knows %d): upgrade Retake, or choose another folder with --store",
			version, known)
	case version < known:
		return withSetupLock(ctx, dir, func() error { return migrate(ctx, db) })
	}
	if added, known, err := additions().versions(ctx, db); err != nil || added < known {
		// On a full or read-only disk the store serves without them, though more slowly.
		_ = withSetupLock(ctx, dir, func() error { return additions().apply(ctx, db) })
	}
	return ctx.Err()
}

func migrate(ctx context.Context, db *sql.DB) error {
	if err := migrations().apply(ctx, db); err != nil {
		return err
	}
	return additions().apply(ctx, db)
}

func (s series) apply(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(scripts, s.folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName(s.table))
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
