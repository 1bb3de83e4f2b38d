package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// These queries are short, so they heed ctx only before they start. That spares
// the driver a goroutine for each.

func (b *backend) Page(ctx context.Context, key store.RunKey, from, count int) ([]store.Packed, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	const query = `SELECT number, hash, (SELECT hash FROM blobs WHERE seq = b.base), tree, data
		FROM events JOIN blobs AS b ON seq = blob WHERE run = ? AND number BETWEEN ? AND ? ORDER BY number`
	page := make([]store.Packed, 0, count)
	err := b.reads.each(context.WithoutCancel(ctx), query, []any{key, from, from + count - 1}, func(rows *sql.Rows) error {
		var number int64
		var p store.Packed
		if err := rows.Scan(&number, (*hashColumn)(&p.Hash), (*hashColumn)(&p.Base), &p.Tree, &p.Data); err != nil {
			return err
		}
		if number != int64(from+len(page)) {
			return errEnough
		}
		page = append(page, p)
		return nil
	})
	return page, explain(unlessEnough(err))
}

func (b *backend) Chain(ctx context.Context, hash run.Hash, visit func(store.Packed) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Most walks end at once, and a plain query starts sooner.
	first := store.Packed{Hash: hash}
	const one = "SELECT (SELECT hash FROM blobs WHERE seq = b.base), tree, data FROM blobs AS b WHERE hash = ?"
	found, err := b.reads.row(context.WithoutCancel(ctx), one, []any{hash[:]}, (*hashColumn)(&first.Base), &first.Tree, &first.Data)
	switch {
	case err != nil:
		return explain(err)
	case !found:
		return &store.MissingError{Hash: hash}
	case !visit(first) || first.Base.IsZero():
		return nil
	}
	return b.walk(ctx, first.Base, visit)
}

func (b *backend) walk(ctx context.Context, hash run.Hash, visit func(store.Packed) bool) error {
	// SQLite makes each row only when it is asked for, so the rest of the chain costs nothing.
	const query = `WITH RECURSIVE chain (seq) AS (
			SELECT seq FROM blobs WHERE hash = ? UNION ALL SELECT base FROM chain JOIN blobs USING (seq) WHERE base != 0)
		SELECT (SELECT hash FROM blobs WHERE seq = b.base), tree, data FROM chain CROSS JOIN blobs AS b USING (seq)`
	err := b.reads.each(context.WithoutCancel(ctx), query, []any{hash[:]}, func(rows *sql.Rows) error {
		p := store.Packed{Hash: hash}
		if err := rows.Scan((*hashColumn)(&p.Base), &p.Tree, &p.Data); err != nil {
			return err
		}
		if hash = p.Base; !visit(p) || hash.IsZero() {
			return errEnough
		}
		return nil
	})
	if err == nil {
		return &store.MissingError{Hash: hash}
	}
	return explain(unlessEnough(err))
}

func (b *backend) Common(ctx context.Context, x, y store.RunKey, skip, limit int) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	// SQLite merges the two runs in the order of their key, and stops at the first difference.
	const query = `SELECT number, blob FROM events WHERE run = ?1 AND number > ?3 AND number <= ?4
		EXCEPT SELECT number, blob FROM events WHERE run = ?2 AND number > ?3 ORDER BY number LIMIT 1`
	first := limit + 1
	_, err := b.reads.row(context.WithoutCancel(ctx), query, []any{x, y, skip, limit}, &first, new(int64))
	return first - 1, explain(err)
}

// errEnough ends a query before its last row.
var errEnough = errors.New("no more rows are needed")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
