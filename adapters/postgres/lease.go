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
	pooled, err := s.db.begin(ctx, s.db.pool, func(conn *pgx.Conn) error {
		return controldb.New(conn).NodeLimitSilence(ctx, strconv.FormatInt(timeout.Milliseconds(), 10))
	})
	if err != nil {
		return nil, err
	}
	held := lease{s.db, pooled.Hijack()}
	if err := controldb.New(held.conn).NodeLock(ctx, string(node)); err != nil {
		return nil, errors.Join(s.db.translate(err), held.Close())
	}
	return held, nil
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
