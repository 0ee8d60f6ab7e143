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
	url     ports.DatabaseURL
	pool    *pgxpool.Pool
	writers *writers
	life    context.Context // ends at Close
	end     context.CancelFunc
}

func (*database) Dialect() ports.Dialect { return ports.Postgres }

// Close waits for the transactions under way, but not for abandoned commits.
func (db *database) Close() error {
	db.end()
	db.pool.Close()
	return nil
}

// write runs work in a transaction, and commits if it returns nil.
func (db *database) write(ctx context.Context, work func(*pgx.Conn) error) error {
	return db.change(ctx, func(conn *pgx.Conn, _ *pgx.Batch) error {
		if _, err := conn.Exec(ctx, beginWrite); err != nil {
			return err
		}
		return work(conn)
	})
}

// read runs work on one snapshot.
func (db *database) read(ctx context.Context, work func(*pgx.Conn) error) error {
	return db.borrow(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, beginRead); err != nil {
			return err
		}
		return work(conn)
	})
}

// borrow lends work a connection, and translates the error of either.
func (db *database) borrow(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return db.translate(err)
	}
	defer release(conn)
	return db.translate(work(conn.Conn()))
}

// release rolls back what is left open.
func release(conn *pgxpool.Conn) {
	if conn.Conn().PgConn().TxStatus() != idleStatus {
		ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
		defer cancel()
		_, _ = conn.Exec(ctx, rollback) // on failure, Release closes the connection
	}
	conn.Release()
}

// query runs one statement, which needs no transaction, and returns its result.
func query[T any](ctx context.Context, db *database, work func(*pgx.Conn) (T, error)) (result T, err error) {
	err = db.borrow(ctx, func(conn *pgx.Conn) error {
		result, err = work(conn)
		return err
	})
	return result, err
}
