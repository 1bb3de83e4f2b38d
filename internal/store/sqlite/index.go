package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/retake/retake/internal/store"
)

// logWait bounds the wait for readers to let go of a log that holds erased text.
const logWait = 2 * time.Second

var errBadRow = fmt.Errorf("%w: a row has the wrong checksum", store.ErrBadIndex)

// withSum returns data after a checksum of it and of the rest of its row.
func withSum(rest, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, crc32.Size+len(data)), sum(rest, data)), data...)
}

// lessSum undoes withSum.
func lessSum(rest, stored []byte) ([]byte, error) {
	if len(stored) < crc32.Size || binary.BigEndian.Uint32(stored) != sum(rest, stored[crc32.Size:]) {
		return nil, errBadRow
	}
	return stored[crc32.Size:], nil
}

func sum(rest, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(rest), crc32.IEEETable, data)
}

func varints[N ~int64](numbers ...N) []byte {
	b := []byte{} // nil would be NULL
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// restOfPart is what a part's checksum covers besides its data.
func restOfPart(s store.Span, passages []byte) []byte {
	return append(varints(int64(s.Run), int64(s.From), int64(s.To)), passages...)
}

func (x *index) Add(ctx context.Context, parts []store.NewPart) error {
	size := 0
	for _, part := range parts {
		for _, p := range part.Passages {
			size += len(p.Sieve) + len(p.Text)
		}
	}
	if err := x.backend.roomForIndex(2 * uint64(size)); err != nil { // in the log, and then in the file
		return err
	}
	return x.judge(x.write.transact(ctx, func(ctx context.Context, t *tx) error {
		for _, part := range parts {
			// Prune follows a removal and needs the write lock, so either it sees
			// this part, or this sees that the run is gone.
			exists, err := x.backend.reads.row(ctx, "SELECT 1 FROM runs WHERE key = ?", []any{int64(part.Run)}, new(int))
			if err != nil {
				return err
			}
			var last int
			if _, err := t.row(ctx, "SELECT coalesce(max(last), 0) FROM parts WHERE run = ?", []any{int64(part.Run)}, &last); err != nil {
				return err
			}
			if exists && last == part.From {
				if err := addPart(ctx, t, part); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

func addPart(ctx context.Context, t *tx, part store.NewPart) (err error) {
	ids := make([]int64, len(part.Passages))
	for i, p := range part.Passages {
		if ids[i], err = usePassage(ctx, t, p); err != nil {
			return err
		}
	}
	passages := varints(ids...)
	return t.run(ctx, []any{int64(part.Run), part.From + 1, part.To, passages, withSum(restOfPart(part.Span, passages), part.Data)},
		"INSERT OR FAIL INTO parts VALUES (NULL, ?, ?, ?, ?, ?)")
}

// usePassage counts one more use of p, which it stores if that is the first.
func usePassage(ctx context.Context, t *tx, p store.Passage) (id int64, err error) {
	found, err := t.row(ctx, "SELECT id FROM passages WHERE hash = ?", []any{p.Hash[:]}, &id)
	if err != nil {
		return 0, err
	} else if found {
		return id, t.run(ctx, []any{id}, "UPDATE OR FAIL passages SET uses = uses + 1 WHERE id = ?")
	}
	result, err := t.exec(ctx, "INSERT OR FAIL INTO passages VALUES (NULL, ?, 1)", p.Hash[:])
	if err != nil {
		return 0, err
	}
	if id, err = result.LastInsertId(); err != nil {
		return 0, err
	}
	if _, err := t.exec(ctx, "INSERT OR FAIL INTO sieves VALUES (?, ?)", id, withSum(varints(id), p.Sieve)); err != nil {
		return 0, err
	}
	t.logged += len(p.Sieve) + len(p.Text)
	return id, t.run(ctx, []any{id, withSum(varints(id), p.Text)}, "INSERT OR FAIL INTO texts VALUES (?, ?)")
}

func (x *index) Parts(ctx context.Context, after int64) ([]store.Part, error) {
	if err := x.present(); err != nil {
		return nil, err
	}
	parts, err := selectParts(ctx, &x.reads, "seq > ?", after)
	return parts, x.judge(err)
}

// selectParts returns the parts that meet a condition with one parameter.
func selectParts(ctx context.Context, from *statements, condition string, arg any) (parts []store.Part, err error) {
	query := "SELECT seq, run, first - 1, last, passages, data FROM parts WHERE " + condition + " ORDER BY seq"
	err = from.each(ctx, query, []any{arg}, func(rows *sql.Rows) (err error) {
		var p store.Part
		var passages []byte
		if rows.Scan(&p.Seq, &p.Run, &p.From, &p.To, &passages, &p.Data) != nil {
			return errors.Join(errBadRow, ctx.Err())
		}
		if p.Data, err = lessSum(restOfPart(p.Span, passages), p.Data); err != nil {
			return err
		}
		for id, n := binary.Uvarint(passages); n > 0; id, n = binary.Uvarint(passages) {
			p.Passages, passages = append(p.Passages, store.PassageID(id)), passages[n:]
		}
		parts = append(parts, p)
		return nil
	})
	return parts, err
}

func (x *index) Sieves(ctx context.Context, ids []store.PassageID, visit func(store.PassageID, []byte) error) error {
	return x.fetch(ctx, "SELECT t.id, data FROM json_each(?) CROSS JOIN sieves AS t ON t.id = value", ids, visit)
}

func (x *index) Texts(ctx context.Context, ids []store.PassageID, visit func(store.PassageID, []byte) error) error {
	return x.fetch(ctx, "SELECT t.id, data FROM json_each(?) CROSS JOIN texts AS t ON t.id = value", ids, visit)
}

func (x *index) fetch(ctx context.Context, query string, ids []store.PassageID, visit func(store.PassageID, []byte) error) error {
	const perQuery = 1024
	for chunk := range slices.Chunk(ids, perQuery) {
		if err := ctx.Err(); err != nil {
			return err
		}
		var id int64
		var stored sql.RawBytes
		err := x.reads.each(context.WithoutCancel(ctx), query, []any{array(chunk)}, func(rows *sql.Rows) error {
			if err := rows.Scan(&id, &stored); err != nil {
				return err
			}
			data, err := lessSum(varints(id), stored)
			if err != nil {
				return err
			}
			return visit(store.PassageID(id), data)
		})
		if err != nil {
			return x.judge(err)
		}
	}
	return nil
}

func (x *index) Prune(ctx context.Context) error {
	var gone []store.RunKey
	err := x.write.transact(ctx, func(ctx context.Context, t *tx) (err error) {
		if gone, err = x.orphans(ctx, t); len(gone) == 0 || err != nil {
			return err
		}
		return erase(ctx, t, gone)
	})
	// The log has the pages as they were. It empties once no reader is using it.
	for start := time.Now(); err == nil; err = sleep(ctx, maxPoll) {
		if err = x.write.truncateLog(ctx); err != nil {
			break
		}
		if logged(x.path) == 0 || time.Since(start) > logWait {
			return nil
		}
	}
	return x.judge(err)
}

// orphans lists the runs that have parts and are no longer in the store.
func (x *index) orphans(ctx context.Context, t *tx) (gone []store.RunKey, err error) {
	var keys string
	if _, err := t.row(ctx, "SELECT json_group_array(run) FROM (SELECT DISTINCT run FROM parts)", nil, &keys); err != nil {
		return nil, err
	}
	const query = "SELECT j.value FROM json_each(?) AS j WHERE j.value NOT IN (SELECT key FROM runs)"
	err = x.backend.reads.each(ctx, query, []any{keys}, func(rows *sql.Rows) error {
		gone = append(gone, 0)
		return rows.Scan(&gone[len(gone)-1])
	})
	return gone, err
}

// erase deletes what the index holds for some runs alone, overwrites it, and
// gives the space back.
func erase(ctx context.Context, t *tx, runs []store.RunKey) error {
	const condition = "run IN (SELECT value FROM json_each(?))"
	parts, err := selectParts(ctx, &t.statements, condition, array(runs))
	if err != nil {
		return err
	}
	if err := t.run(ctx, nil, "PRAGMA secure_delete = ON"); err != nil {
		return err
	}
	for _, part := range parts {
		for _, id := range part.Passages {
			args := []any{int64(id)}
			var uses int
			if _, err := t.row(ctx, "UPDATE passages SET uses = uses - 1 WHERE id = ? RETURNING uses", args, &uses); err != nil {
				return err
			} else if uses > 0 {
				continue
			}
			if err := t.run(ctx, args, "DELETE FROM passages WHERE id = ?", "DELETE FROM sieves WHERE id = ?", "DELETE FROM texts WHERE id = ?"); err != nil {
				return err
			}
		}
	}
	err = t.run(ctx, []any{array(runs)}, "DELETE FROM parts WHERE "+condition)
	for more := true; more && err == nil; {
		more, err = t.shrink(ctx)
	}
	return err
}
