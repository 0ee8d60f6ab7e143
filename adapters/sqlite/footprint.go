package sqlite

import (
	"context"
	"os"

	"github.com/tarnmem/tarn/ports"
)

func (db *database) Footprint(ctx context.Context) (ports.Footprint, error) {
	return query(ctx, db, func(c *conn) (size ports.Footprint, err error) {
		if err := c.QueryRowContext(ctx, pageSizes).Scan(&size.Page, &size.File, &size.Free); err != nil {
			return size, err
		}
		if log, err := os.Stat(db.beside("-wal")); err == nil { // a file at rest has none
			size.Log = log.Size()
		}
		return size, nil
	})
}
