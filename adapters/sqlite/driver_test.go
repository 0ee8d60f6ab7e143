package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func openFile(t *testing.T, path string, plaintext bool) *database {
	t.Helper()
	db, err := Driver{}.Open(t.Context(), ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: ports.SQLiteURL(path)}, Plaintext: plaintext})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db.(*database)
}

func createTable(t *testing.T, db *database) {
	t.Helper()
	if err := db.Schema().Migrate(t.Context(), func(tx ports.SchemaTx) error { return tx.Exec(t.Context(), "CREATE TABLE notes (id)") }); err != nil {
		t.Fatal(err)
	}
}

func TestWriterIsDurable(t *testing.T) {
	for _, plaintext := range []bool{false, true} {
		db := openFile(t, filepath.Join(t.TempDir(), "tarn.db"), plaintext)
		createTable(t, db)
		for pragma, want := range map[string]string{"page_size": "8192", "journal_mode": "wal", "synchronous": "2", "foreign_keys": "1", "secure_delete": "1"} {
			var got string
			err := db.write(t.Context(), func(c *conn) error { return c.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got) })
			if err != nil || got != want {
				t.Errorf("%s is %q (%v), want %q", pragma, got, err, want)
			}
		}
	}
}

func TestFilesAreOwnerOnly(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "a b?#%é")
	created, touched := filepath.Join(folder, "new.db"), filepath.Join(folder, "touched.db")
	createTable(t, openFile(t, created, true))
	if err := os.WriteFile(touched, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	createTable(t, openFile(t, touched, true))
	for path, want := range map[string]os.FileMode{folder: 0o700, created: 0o600, created + "-wal": 0o600, created + "-shm": 0o600, touched: 0o600, touched + "-wal": 0o600} {
		if info, err := os.Stat(path); err != nil {
			t.Error(err)
		} else if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode(), want)
		}
	}
}

func TestWaitForTheWriteLockCanBeCancelled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tarn.db")
	holder, waiter := openFile(t, path, false), openFile(t, path, false)
	createTable(t, waiter)
	ctx, cancel := context.WithCancel(t.Context())
	err := holder.write(t.Context(), func(*conn) error {
		return waiter.borrow(ctx, waiter.writer, func(c *conn) error {
			cancel()
			return c.transact(ctx, beginWrite, func(*conn) error { return nil })
		})
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAbsolutePathsAreURLs(t *testing.T) {
	for _, url := range []string{"sqlite://tarn.db", "sqlite://host/tarn.db", "sqlite:///tarn.db?mode=memory", "sqlite:///a#b", "sqlite://me:pw@/tarn.db", "sqlite://"} {
		_, err := Driver{}.Open(t.Context(), ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: ports.NewDatabaseURL(url)}})
		if !errors.Is(err, ports.ErrConfig) || strings.Contains(err.Error(), "pw") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestTableStatementIsReadWhateverItsSpelling(t *testing.T) {
	table := ports.Table{Kind: ports.PlainTable, Columns: make([]ports.Column, 3), Options: "CREATE TABLE `t` ( -- check (no), really\n" +
		`"a" TEXT COLLATE NOCASE DEFAULT (CAST(1 AS TEXT)) CHECK("A"<>'It''s, (x'),
		 b DECIMAL(1, 2) /* as (no) */, [c] INT GENERATED ALWAYS AS ( max(b,1) ), CONSTRAINT n CHECK (b>=0)) STRICT`}
	completeTable(&table)
	columns := []ports.Column{{Collation: "nocase"}, {}, {Generated: "max (b, 1)"}}
	if !slices.Equal(table.Columns, columns) || table.Options != "strict" || !slices.Equal(table.Constraints, []string{"CHECK (a <> 'It''s, (x')", "CHECK (b >= 0)"}) {
		t.Errorf("got %+v", table)
	}
}

func FuzzTableStatement(f *testing.F) {
	f.Add("CREATE TABLE t (a CHECK (a > 'x'), \"b\" AS (a) COLLATE x) -- c")
	f.Add("t ((check, as collate")
	f.Fuzz(func(t *testing.T, statement string) {
		plain := ports.Table{Kind: ports.PlainTable, Options: statement}
		commented := ports.Table{Kind: ports.PlainTable, Options: "/* (' */ -- check (\n" + statement}
		completeTable(&plain)
		completeTable(&commented)
		if plain.Options != commented.Options || !slices.Equal(plain.Constraints, commented.Constraints) {
			t.Errorf("a comment turns %+v into %+v", plain, commented)
		}
	})
}
