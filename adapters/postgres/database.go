package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tarnmem/tarn/ports"
)

const (
	idleStatus      = 'I'
	rollbackTimeout = 2 * time.Second
)

// database is one schema of one PostgreSQL database.
type database struct {
	url  ports.DatabaseURL
	pool *pgxpool.Pool
}

func (*database) Dialect() ports.Dialect { return ports.Postgres }

// Close waits for the transactions under way.
func (db *database) Close() error {
	db.pool.Close()
	return nil
}

// write runs work in a transaction, and commits if it returns nil.
func (db *database) write(ctx context.Context, work func(*pgx.Conn) error) error {
	return db.transact(ctx, beginWrite, work)
}

// read runs work on one snapshot.
func (db *database) read(ctx context.Context, work func(*pgx.Conn) error) error {
	return db.transact(ctx, beginRead, work)
}

func (db *database) transact(ctx context.Context, begin string, work func(*pgx.Conn) error) error {
	return db.borrow(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, begin); err != nil {
			return err
		}
		if err := work(conn); err != nil {
			return err
		}
		// Cancelling a commit that waits for a standby would make it visible
		// without its copy.
		tag, err := conn.Exec(context.WithoutCancel(ctx), commit)
		if err == nil && tag.String() != commit {
			return pgx.ErrTxCommitRollback
		}
		return err
	})
}

// borrow lends work a connection, rolls back what it leaves open, and
// translates the error of either.
func (db *database) borrow(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return db.translate(err)
	}
	defer func() {
		if conn.Conn().PgConn().TxStatus() != idleStatus {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
			defer cancel()
			_, _ = conn.Exec(ctx, rollback) // on failure, Release closes the connection
		}
		conn.Release()
	}()
	return db.translate(work(conn.Conn()))
}

// query runs one statement, which needs no transaction, and returns its result.
func query[T any](ctx context.Context, db *database, work func(*pgx.Conn) (T, error)) (result T, err error) {
	err = db.borrow(ctx, func(conn *pgx.Conn) error {
		result, err = work(conn)
		return err
	})
	return result, err
}
