package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tarnmem/tarn/ports"
)

const (
	idleStatus      = 'I'
	rollbackTimeout = 2 * time.Second
	// holdLimit bounds a request's wait for a primary, and a read's for a standby.
	holdLimit = 5 * time.Second
)

// database is one schema of one PostgreSQL database.
type database struct {
	url       ports.DatabaseURL
	guard     ports.WriteGuard
	idleLimit string
	life      context.Context // ends at Close
	end       context.CancelFunc

	pool    *pgxpool.Pool
	sockets sockets
	watch   *watch
	writers writers
	barrier barrier

	sessions    atomic.Int64 // how many have been set up
	synchronous atomic.Bool  // as the primary last said
}

func (*database) Dialect() ports.Dialect { return ports.Postgres }

func (db *database) Connections() ports.Connections {
	stat := db.pool.Stat()
	return ports.Connections{Open: int(stat.TotalConns()), InUse: int(stat.AcquiredConns()), Max: int(stat.MaxConns()), Waits: stat.EmptyAcquireCount()}
}

// Close waits for the transactions under way, but not for abandoned commits.
func (db *database) Close() error {
	db.end()
	db.watch.wait()
	db.pool.Close()
	db.barrier.pool.Close()
	return nil
}

// write runs work in a transaction, and commits if it returns nil.
func (db *database) write(ctx context.Context, work func(*pgx.Conn) error) error {
	return db.change(ctx,
		func(conn *pgx.Conn) (finding, error) { return beginProbed(ctx, conn, beginWrite, db.writeProbe()) },
		func(conn *pgx.Conn, _ *pgx.Batch) error { return work(conn) })
}

// read runs work on one snapshot, all of which is replicated.
func (db *database) read(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := db.begin(ctx, db.pool, func(conn *pgx.Conn) error {
		if db.mustConfirm(ctx) {
			return db.beginConfirmed(ctx, conn)
		}
		_, err := conn.Exec(ctx, beginRead)
		return err
	})
	if err != nil {
		return err
	}
	defer release(conn)
	return db.translate(work(conn.Conn()))
}

// query runs one statement that only reads, and so needs no transaction, and
// returns its result once that is replicated.
func query[T any](ctx context.Context, db *database, work func(*pgx.Conn) (T, error)) (result T, err error) {
	var outcome error
	conn, err := db.begin(ctx, db.pool, func(conn *pgx.Conn) error {
		if result, outcome = work(conn); conn.IsClosed() {
			return outcome
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	on := *sessionOf(conn.Conn()).server.Load()
	release(conn)
	return result, db.conclude(ctx, on, outcome)
}

// begin returns a connection to the primary on which start has succeeded. It
// holds the caller across a change of primary, so start must be safe to repeat.
func (db *database) begin(ctx context.Context, pool *pgxpool.Pool, start func(*pgx.Conn) error) (*pgxpool.Conn, error) {
	db.watch.start()
	began := time.Now()
	for {
		conn, again, err := db.tryBegin(ctx, pool, start)
		if err == nil {
			return conn, nil
		}
		if !again || ctx.Err() != nil || db.life.Err() != nil || time.Since(began) > holdLimit ||
			!db.watch.lone() && !db.watch.pause(ctx, searchPause) {
			return nil, err
		}
	}
}

func (db *database) tryBegin(ctx context.Context, pool *pgxpool.Pool, start func(*pgx.Conn) error) (_ *pgxpool.Conn, again bool, _ error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		err = db.translate(err)
		return nil, !db.watch.lone() && ports.Classify(err).Kind.Retryable(), err
	}
	s := sessionOf(conn.Conn())
	// A lone host is worth another try only if the connection may have died idle.
	again, s.used = s.used || !db.watch.lone(), true
	if err = start(conn.Conn()); err == nil {
		return conn, false, nil
	}
	again = again && (conn.Conn().IsClosed() || s.severed.Load())
	release(conn)
	return nil, again, db.translate(err)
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

// hangUp closes a connection that no pool holds.
func hangUp(conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
	defer cancel()
	s := sessionOf(conn)
	defer s.sever()
	if err := conn.Close(ctx); !s.severed.Load() {
		return err
	}
	return nil
}
