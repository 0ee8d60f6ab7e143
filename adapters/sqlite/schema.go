package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/tarnmem/tarn/ports"
)

type schemaStore struct{ db *database }

func (db *database) Schema() ports.SchemaStore { return schemaStore{db} }

func (s schemaStore) Ledger(ctx context.Context) (ledger ports.Ledger, err error) {
	err = s.inspect(ctx, func(c *conn) error {
		if ledger.Entries, err = listLedger(ctx, c); err == nil && len(ledger.Entries) > 0 || isBusy(err) {
			return err
		}
		return c.transact(ctx, beginRead, func(c *conn) error {
			ledger, err = schemaTx{s.db, c}.Ledger(ctx)
			return err
		})
	})
	return ledger, err
}

// inspect lends look a connection that leaves the files as they are. It does
// not call look if there is no file.
func (s schemaStore) inspect(ctx context.Context, look func(*conn) error) error {
	if _, err := os.Stat(s.db.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	patiently := func(c *conn) error { return whileBusy(ctx, func() error { return look(c) }) }
	// The last ordinary connection to close folds the log into the file and
	// removes it. A read-only one does neither, even with a log that it made.
	if _, err := os.Stat(s.db.beside("-wal")); err != nil {
		return s.db.borrow(ctx, s.db.readers, patiently)
	}
	handle := sql.OpenDB(connector{s.db.path, url.Values{"mode": {"ro"}}})
	defer func() { _ = handle.Close() }()
	c, err := connect(ctx, handle, readerSetup)
	if err != nil {
		return s.db.translate(err)
	}
	defer c.close()
	return s.db.translate(patiently(c))
}

// Migrate turns foreign keys off, which works only outside a transaction:
// otherwise, rebuilding a table would cascade into its children's rows.
func (s schemaStore) Migrate(ctx context.Context, work func(ports.SchemaTx) error) error {
	// A file made with touch is about to hold data. It may be another user's.
	if info, err := os.Stat(s.db.path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Chmod(s.db.path, 0o600)
	}
	return s.db.borrow(ctx, s.db.writer, func(c *conn) error {
		defer func() { c.broken = c.broken || c.script(context.WithoutCancel(ctx), foreignKeysOn) != nil }()
		if err := c.script(ctx, foreignKeysOff); err != nil {
			return err
		}
		return c.transact(ctx, beginWrite, func(c *conn) error { return work(schemaTx{s.db, c}) })
	})
}

type schemaTx struct {
	db *database
	c  *conn
}

func (tx schemaTx) Ledger(ctx context.Context) (ledger ports.Ledger, err error) {
	var exists, occupied bool
	if err = tx.c.QueryRowContext(ctx, schemaSurvey).Scan(&exists, &occupied); err == nil && exists {
		ledger.Entries, err = listLedger(ctx, tx.c)
	}
	ledger.Occupied = occupied && len(ledger.Entries) == 0
	return ledger, err
}

func listLedger(ctx context.Context, c *conn) (entries []ports.LedgerEntry, err error) {
	rows, err := c.QueryContext(ctx, ledgerList)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var e ports.LedgerEntry
		if err := rows.Scan(&e.Role, &e.Version, &e.Name, &e.Checksum, &e.Dirty); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

// Exec does the check of the foreign keys, which are off. It blames the script
// only for references that were whole before.
func (tx schemaTx) Exec(ctx context.Context, script string) error {
	var before, after int
	err := tx.c.QueryRowContext(ctx, brokenReferences).Scan(&before)
	if err == nil {
		err = tx.c.script(ctx, script)
	}
	if err == nil {
		err = tx.c.QueryRowContext(ctx, brokenReferences).Scan(&after)
	}
	if err == nil && after > before {
		return fmt.Errorf("it would break %d foreign-key references", after-before)
	}
	return tx.db.translate(err)
}

func (tx schemaTx) SetLedger(ctx context.Context, role ports.Role, entries []ports.LedgerEntry) error {
	if err := tx.c.script(ctx, ledgerCreate); err != nil {
		return err
	}
	if _, err := tx.c.ExecContext(ctx, ledgerClear, role); err != nil {
		return err
	}
	for _, e := range entries {
		if _, err := tx.c.ExecContext(ctx, ledgerInsert, role, e.Version, e.Name, e.Checksum, e.Dirty); err != nil {
			return err
		}
	}
	return nil
}
