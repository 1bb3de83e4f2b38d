package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

const hashSize = len(run.Hash{})

// A hashColumn scans a hash. NULL scans as the zero Hash, which names no blob.
type hashColumn run.Hash

func (h *hashColumn) Scan(value any) error {
	b, _ := value.([]byte)
	copy(h[:], b)
	return nil
}

func join(hashes []run.Hash) []byte {
	b := make([]byte, 0, hashSize*len(hashes))
	for _, h := range hashes {
		b = append(b, h[:]...)
	}
	return b
}

func (b *backend) Has(ctx context.Context, hashes []run.Hash) ([]bool, error) {
	// One query walks many joined hashes, which costs far less than one for each.
	const query = `WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE (i + 1) * 32 < length(?1))
		SELECT i FROM n WHERE EXISTS (SELECT 1 FROM blobs WHERE hash = substr(?1, i * 32 + 1, 32))`
	const perQuery = 256
	stored := make([]bool, len(hashes))
	rest := stored
	for chunk := range slices.Chunk(hashes, perQuery) {
		err := b.reads.each(ctx, query, []any{join(chunk)}, func(rows *sql.Rows) error {
			var i int64
			err := rows.Scan(&i)
			rest[i] = true
			return err
		})
		if err != nil {
			return nil, explain(err)
		}
		rest = rest[len(chunk):]
	}
	return stored, nil
}

// insertBlob stores p unless it is stored, and returns its seq either way.
func insertBlob(ctx context.Context, t *tx, p *store.Packed) (int64, error) {
	var result sql.Result
	var err error
	if p.Base.IsZero() {
		result, err = t.exec(ctx, "INSERT OR IGNORE INTO blobs VALUES (NULL, ?, 0, ?, ?)", p.Hash[:], p.Tree, p.Data)
	} else {
		// A missing base is NULL, and that row is ignored too.
		result, err = t.exec(ctx, "INSERT OR IGNORE INTO blobs VALUES (NULL, ?, (SELECT seq FROM blobs WHERE hash = ?), ?, ?)",
			p.Hash[:], p.Base[:], p.Tree, p.Data)
	}
	if err != nil {
		return 0, err
	}
	if n, err := result.RowsAffected(); err != nil {
		return 0, err
	} else if n == 1 {
		t.logged += len(p.Data)
		return result.LastInsertId()
	}
	var seq int64
	found, err := t.row(ctx, selectSeq, []any{p.Hash[:]}, &seq)
	if err == nil && !found {
		err = &store.MissingError{Hash: p.Base}
	}
	return seq, err
}

const selectSeq = "SELECT seq FROM blobs WHERE hash = ?"

// needBlob returns an error unless a blob is stored.
func needBlob(ctx context.Context, t *tx, hash run.Hash) error {
	found, err := t.row(ctx, selectSeq, []any{hash[:]}, new(int64))
	if err == nil && !found {
		err = &store.MissingError{Hash: hash}
	}
	return err
}
