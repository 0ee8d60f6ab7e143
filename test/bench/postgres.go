package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// installPostgres returns the newest tested version.
func (h *harness) installPostgres(ctx context.Context) (testdb.Installation, error) {
	newest := slices.Max(testdb.TestedVersions)
	isNewest := func(i testdb.Installation) bool { return i.Version == newest }
	if found, _ := testdb.Installations(); !slices.ContainsFunc(found, isNewest) {
		progress("installing PostgreSQL")
		if _, err := h.goCommand(ctx, "run", "./test/withpostgres", "true"); err != nil {
			return testdb.Installation{}, err
		}
	}
	found, err := testdb.Installations()
	if err != nil {
		return testdb.Installation{}, err
	}
	return found[len(found)-1], nil
}

// startPostgres starts the newest tested version with PostgreSQL's default
// durability, over TCP, and with its files beside the other servers'.
func (h *harness) startPostgres(ctx context.Context) (*testdb.Server, error) {
	installation, err := h.installPostgres(ctx)
	if err != nil {
		return nil, err
	}
	progress("starting PostgreSQL %d", installation.Version)
	settings := testdb.Durable()
	settings["listen_addresses"] = "127.0.0.1"
	if err := os.Setenv("TMPDIR", h.work); err != nil { // where testdb puts a server
		return nil, err
	}
	server, err := installation.Start(ctx, settings)
	if err == nil {
		h.onClose(server.Close)
	}
	return server, err
}

func (h *harness) createDatabase(ctx context.Context) (_ ports.DatabaseURL, err error) {
	if h.postgres == nil {
		if h.postgres, err = h.startPostgres(ctx); err != nil {
			return ports.DatabaseURL{}, err
		}
	}
	return h.postgres.NewDatabase(ctx)
}

// dropDatabase also forces a checkpoint, so that none falls into a later run.
func (h *harness) dropDatabase(ctx context.Context, database ports.DatabaseURL) error {
	parsed, err := url.Parse(database.Reveal())
	if err != nil {
		return err
	}
	return execute(ctx, h.postgres.URL(), "DROP DATABASE "+pgx.Identifier{parsed.Path[1:]}.Sanitize()+" WITH (FORCE)")
}

// settleDatabase does now what the server would otherwise do during someone
// else's run, after so many rows at once.
func settleDatabase(ctx context.Context, database ports.DatabaseURL) error {
	return errors.Join(execute(ctx, database.Reveal(), "VACUUM (ANALYZE)"), execute(ctx, database.Reveal(), "CHECKPOINT"))
}

func execute(ctx context.Context, address, statement string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
