package postgres

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/controldb"
	"github.com/tarnmem/tarn/ports"
)

// lease is an advisory lock on a connection of its own. That connection never
// writes, so no commit that waits for a standby can keep a dead node's lock.
type lease struct {
	db   *database
	conn *pgx.Conn
}

func (s controlStore) Hold(ctx context.Context, node ports.NodeName, timeout time.Duration) (ports.Lease, error) {
	var backend uint32
	pooled, err := s.db.begin(ctx, s.db.pool, func(conn *pgx.Conn) (err error) {
		backend, err = backendOf(ctx, conn)
		return err
	})
	if err != nil {
		return nil, err
	}
	held := lease{s.db, pooled.Hijack()}
	q := controldb.New(held.conn)
	if err = held.refusePooler(ctx, backend); err == nil {
		err = q.NodeLimitSilence(ctx, strconv.FormatInt(timeout.Milliseconds(), 10))
	}
	if err == nil {
		err = q.NodeLock(ctx, string(node))
	}
	if err != nil {
		return nil, errors.Join(s.db.translate(err), held.Close())
	}
	return held, nil
}

func backendOf(ctx context.Context, conn *pgx.Conn) (id uint32, err error) {
	err = conn.QueryRow(ctx, backendID, pgx.QueryExecModeExec).Scan(&id)
	return id, err
}

var errPooler = ports.NewError(ports.Invalid, "transaction_pooler", "",
	"point the URL at the servers themselves, or put the pooler in session mode")

// refusePooler checks that the lease's server process is its alone. A pooler
// gives itself away by naming another in the handshake, and one that pools
// transactions lends it to the next client, or hands the lease a different one.
func (l lease) refusePooler(ctx context.Context, backend uint32) error {
	if backend == l.conn.PgConn().PID() {
		return nil
	}
	other, err := query(ctx, l.db, func(conn *pgx.Conn) (uint32, error) { return backendOf(ctx, conn) })
	if err != nil {
		return err
	}
	own, err := backendOf(ctx, l.conn)
	if err == nil && (other == backend || own != backend) {
		return errPooler.Withf("%s leads to a transaction pooler, which cannot keep the lock that shows a node to be alive", l.db.url)
	}
	return err
}

func (l lease) Beat(ctx context.Context) error {
	_, err := controldb.New(l.conn).NodeTerm(ctx)
	return l.db.translate(err)
}

func (l lease) Close() error { return hangUp(l.conn) }

func (t nodeTable) Alive(ctx context.Context, name ports.NodeName) (bool, error) {
	absent, err := t.q.NodeAbsent(ctx, string(name))
	return !absent, err
}

func (t nodeTable) Term(ctx context.Context) (ports.ServerTerm, error) {
	term, err := t.q.NodeTerm(ctx)
	return ports.ServerTerm(term), err
}
