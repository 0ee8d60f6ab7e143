package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (db *database) Local() ports.LocalStore { return localStore{db} }

type localStore struct{ db *database }

func (s localStore) Update(ctx context.Context, work func(ports.LocalTx) error) error {
	return s.db.write(ctx, func(conn *pgx.Conn) error {
		tx := s.bind(conn)
		if err := tx.q.LocalLock(ctx); err != nil {
			return err
		}
		return work(tx)
	})
}

func (s localStore) View(ctx context.Context, work func(ports.LocalView) error) error {
	return s.db.read(ctx, func(conn *pgx.Conn) error { return work(s.bind(conn)) })
}

func (s localStore) bind(conn *pgx.Conn) localTx { return localTx{db: s.db, q: localdb.New(conn)} }

// localTx is one transaction on the local role. Each group of tables adds its
// accessors in a file of its own.
type localTx struct {
	db *database
	q  *localdb.Queries
}
