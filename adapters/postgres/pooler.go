package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

var errPooler = ports.NewError(ports.Invalid, "transaction_pooler", "",
	"point the URL at the servers themselves, or put the pooler in session mode")

// refusePooler asks once a host whether sessions there are a client's own.
func (db *database) refusePooler(ctx context.Context, conn *pgx.Conn, backend uint32) error {
	host := sessionOf(conn).host
	if host.ownSessions.Load() {
		return nil
	}
	shared, err := sharesSessions(ctx, conn, backend, host.alone(db.watch.config))
	if shared {
		return errPooler.Withf("%s leads to a transaction pooler, which keeps neither a session's settings nor its locks", db.url)
	}
	host.ownSessions.Store(err == nil)
	return err
}

// sharesSessions finds a transaction pooler, given the server process that last
// answered conn. Any pooler makes up the ID in its handshake. A second client then
// takes a free process and keeps it: either that is conn's, or conn gets another.
func sharesSessions(ctx context.Context, conn *pgx.Conn, backend uint32, config *pgx.ConnConfig) (bool, error) {
	if backend == conn.PgConn().PID() {
		return false, nil
	}
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer func() { _ = second.Close(ctx) }()
	run := func(statement string) error {
		return second.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Read().Err
	}
	if err := run(beginRead); err != nil {
		return false, err
	}
	defer func() { _ = run(rollback) }() // or the pooler discards the process
	if taken, err := backendOf(ctx, second); err != nil || taken == backend {
		return err == nil, err
	}
	again, err := backendOf(ctx, conn)
	return err == nil && again != backend, err
}

func backendOf(ctx context.Context, conn *pgx.Conn) (id uint32, err error) {
	err = conn.QueryRow(ctx, backendID, pgx.QueryExecModeExec).Scan(&id)
	return id, err
}
