package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (db *database) Local() ports.LocalStore { return localStore{db} }

type localStore struct{ db *database }

func (s localStore) Update(ctx context.Context, work func(ports.LocalTx) error) error {
	var erased bool
	err := s.db.write(ctx, func(c *conn) error {
		c.erased = false
		if err := work(s.bind(c)); err != nil || !c.erased {
			return err
		}
		erased = true
		return c.oweScrub(ctx)
	})
	if err != nil || !erased {
		return err
	}
	return s.db.Scrubber().Scrub(ctx)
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
