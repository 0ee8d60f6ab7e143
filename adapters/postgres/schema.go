package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

type schemaStore struct{ db *database }

func (db *database) Schema() ports.SchemaStore { return schemaStore{db} }

func (s schemaStore) Ledger(ctx context.Context) (ports.Ledger, error) {
	return query(ctx, s.db, func(conn *pgx.Conn) (ports.Ledger, error) {
		entries, err := listLedger(ctx, conn)
		if err == nil && len(entries) == 0 || hasState(err, undefinedTable) {
			return schemaTx{s.db, conn}.Ledger(ctx)
		}
		return ports.Ledger{Entries: entries}, err
	})
}

func (s schemaStore) Catalog(ctx context.Context) (ports.Catalog, error) {
	return query(ctx, s.db, func(conn *pgx.Conn) (catalog ports.Catalog, err error) {
		err = conn.QueryRow(ctx, catalogRead).Scan(&catalog)
		return catalog, err
	})
}

const (
	tablePatience = 10 * time.Second
	tablePause    = 100 * time.Millisecond // in which the queries that were held up pass
)

// Migrate gives way to a serving relay, and tries again. A script may take its
// tables in an order that steady traffic never lets through, so later attempts
// take them all first, and learn the order: one that was in use moves to the
// front.
func (s schemaStore) Migrate(ctx context.Context, work func(ports.SchemaTx) error) error {
	var contended []string
	retrying := false
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		locked := false
		err := s.db.write(ctx, func(conn *pgx.Conn) (err error) {
			if err := s.lock(ctx, conn); err != nil {
				return err
			}
			locked = true
			if retrying {
				if contended, err = lockTables(ctx, conn, contended); err != nil {
					return err
				}
			}
			return work(schemaTx{s.db, conn})
		})
		if retrying = locked && errors.Is(err, ports.ErrBusy); !retrying {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(tablePause)), backoff.WithMaxElapsedTime(tablePatience))
	return s.db.translate(err)
}

func (s schemaStore) lock(ctx context.Context, conn *pgx.Conn) error {
	if err := s.checkPrivilege(ctx, conn); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, migrationLock); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, migrationSettings)
	return err
}

// lockTables locks every table, starting with those last found in use. It
// returns contended, with the table that stopped it now at the end.
func lockTables(ctx context.Context, conn *pgx.Conn, contended []string) ([]string, error) {
	tables, err := listTables(ctx, conn)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(tables, func(a, b string) int { return slices.Index(contended, b) - slices.Index(contended, a) })
	for _, table := range tables {
		if _, err := conn.Exec(ctx, tableLock+table); err != nil {
			return append(slices.DeleteFunc(contended, func(t string) bool { return t == table }), table), err
		}
	}
	return contended, nil
}

// listTables returns quoted names.
func listTables(ctx context.Context, conn *pgx.Conn) ([]string, error) {
	rows, _ := conn.Query(ctx, tableList)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (s schemaStore) checkPrivilege(ctx context.Context, conn *pgx.Conn) error {
	var allowed bool
	var schema, user string
	if err := conn.QueryRow(ctx, mayCreate).Scan(&allowed, &schema, &user); err != nil || allowed {
		return err
	}
	return errPrivilege.Withf("user %s may not create tables in schema %s of %s", user, schema, s.db.url).
		WithHint("have the schema's owner run: GRANT USAGE, CREATE ON SCHEMA %s TO %s", schema, user)
}

type schemaTx struct {
	db   *database
	conn *pgx.Conn
}

func (tx schemaTx) Ledger(ctx context.Context) (ledger ports.Ledger, err error) {
	var exists, occupied bool
	if err = tx.conn.QueryRow(ctx, schemaSurvey).Scan(&exists, &occupied); err == nil && exists {
		ledger.Entries, err = listLedger(ctx, tx.conn)
	}
	ledger.Occupied = occupied && len(ledger.Entries) == 0
	return ledger, err
}

// listLedger is one round trip, since preparing the query would be a second.
func listLedger(ctx context.Context, conn *pgx.Conn) ([]ports.LedgerEntry, error) {
	rows, _ := conn.Query(ctx, ledgerList, pgx.QueryExecModeExec)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[ports.LedgerEntry])
}

func (tx schemaTx) Exec(ctx context.Context, script string) error {
	err := tx.conn.PgConn().Exec(ctx, script).Close()
	if hasState(err, undefinedTable) {
		return err // the script's fault, not the database's
	}
	return tx.db.translate(err)
}

func (tx schemaTx) SetLedger(ctx context.Context, role ports.Role, entries []ports.LedgerEntry) error {
	if err := tx.Exec(ctx, ledgerCreate); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	batch.Queue(ledgerClear, role)
	for _, e := range entries {
		batch.Queue(ledgerInsert, role, e.Version, e.Name, e.Checksum, e.Dirty)
	}
	return tx.conn.SendBatch(ctx, batch).Close()
}
