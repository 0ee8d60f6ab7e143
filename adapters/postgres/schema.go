package postgres

import (
	"context"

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

func (s schemaStore) Migrate(ctx context.Context, work func(ports.SchemaTx) error) error {
	return s.db.write(ctx, func(conn *pgx.Conn) error {
		if err := s.checkPrivilege(ctx, conn); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, migrationLock); err != nil {
			return err
		}
		return work(schemaTx{s.db, conn})
	})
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
	return tx.db.translate(tx.conn.PgConn().Exec(ctx, script).Close())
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
