package sqlite

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (db *database) Local() ports.LocalStore { return localStore{db} }

type localStore struct{ db *database }

func (s localStore) Update(ctx context.Context, work func(ports.LocalTx) error) error {
	return s.db.borrow(ctx, s.db.writer, func(c *conn) error {
		c.erased = false
		if err := c.transact(ctx, beginWrite, func(c *conn) error { return work(s.bind(c)) }); err != nil || !c.erased {
			return err
		}
		return s.db.awaitScrub(ctx, c)
	})
}

// awaitScrub rewrites the file, and waits for the readers that keep the log from
// being emptied. Secure delete is not enough: a row that once moved to another
// page may have left a copy in the old one's unused middle.
func (db *database) awaitScrub(ctx context.Context, c *conn) error {
	db.staleLog.Store(true)
	if err := whileBusy(ctx, func() error { return c.script(ctx, rewriteFile) }); err != nil {
		return ports.ErrErasurePending.Wrap(err)
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if db.scrubLog(ctx, c); db.staleLog.Load() {
			return struct{}{}, ports.ErrErasurePending
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(5*time.Millisecond)), backoff.WithMaxElapsedTime(lockTimeout))
	return err
}

func (s localStore) View(ctx context.Context, work func(ports.LocalView) error) error {
	return s.db.read(ctx, func(c *conn) error { return work(s.bind(c)) })
}

func (s localStore) bind(c *conn) localTx { return localTx{db: s.db, conn: c, q: localdb.New(c)} }

// localTx is one transaction on the local role. Each group of tables adds its
// accessors in a file of its own.
type localTx struct {
	db   *database
	conn *conn
	q    *localdb.Queries
}
