package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"

	codes "modernc.org/sqlite/lib"

	"github.com/retake/retake/internal/store"
)

func (b *backend) Changes(ctx context.Context, after store.Revision) (store.Changes, error) {
	const query = "SELECT seq, run FROM changes WHERE seq > ? ORDER BY seq"
	c := store.Changes{Revision: after}
	err := b.reads.each(ctx, query, []any{int64(after)}, func(rows *sql.Rows) error {
		var key store.RunKey
		next := c.Revision + 1
		err := rows.Scan(&c.Revision, &key)
		c.Runs, c.Lost = append(c.Runs, key), c.Lost || c.Revision != next
		return err
	})
	if code(err) == codes.SQLITE_ERROR { // the store had no room for its upgrade
		return store.Changes{Lost: true}, nil
	}
	return c, explain(err)
}

// array returns numbers as the argument of json_each.
func array[N ~int64](numbers []N) string {
	text, _ := json.Marshal(numbers) // numbers always encode
	return string(text)
}
