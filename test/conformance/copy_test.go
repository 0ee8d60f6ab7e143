package conformance

import (
	"bytes"
	"context"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// specimens is a database with one table that has every type of cell.
func specimens(t *testing.T, engine testdb.Engine) (ports.DatabaseURL, ports.CopyStore, *ports.Shape) {
	url, blob := engine.URL(t), map[ports.Dialect]string{ports.SQLite: "BLOB", ports.Postgres: "bytea"}[engine.Dialect]
	db := testdb.OpenURL(t, url)
	succeeds(t, db.Schema().Migrate(t.Context(), func(tx ports.SchemaTx) error {
		return tx.Exec(t.Context(), `CREATE TABLE specimens (owner `+blob+` NOT NULL, "order" bigint NOT NULL, flag boolean, word text, body `+blob+`, PRIMARY KEY (owner, "order"))`)
	}))
	return url, db.Copier(), &ports.Shape{
		Table: "specimens", Columns: []string{"owner", "order", "flag", "word", "body"}, Key: []string{"owner", "order"},
		Types: []ports.CellType{ports.BytesCell, ports.NumberCell, ports.FlagCell, ports.TextCell, ports.BytesCell},
	}
}

func specimen(order int64) ports.Row {
	return ports.Row{{Bytes: []byte("a")}, {Number: order}, {Null: true}, {Null: true}, {Null: true}}
}

// scanned spells empty bytes as nil.
func scanned(ctx context.Context, scanner ports.Scanner, selection ports.Selection) (rows []ports.Row, err error) {
	err = scanner.Scan(ctx, selection, func(row ports.Row) error {
		rows = append(rows, ports.Map(row, func(c ports.Cell) ports.Cell {
			c.Bytes = append([]byte(nil), c.Bytes...)
			return c
		}))
		return nil
	})
	return rows, err
}

func expectRows(t *testing.T, store ports.CopyStore, selection ports.Selection, want ...ports.Row) {
	t.Helper()
	var got []ports.Row
	succeeds(t, store.Snapshot(t.Context(), func(scanner ports.Scanner) (err error) {
		got, err = scanned(t.Context(), scanner, selection)
		return err
	}))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.500v, want %.500v", got, want)
	}
}

func TestCopiedRowsComeBackExactlyAndInKeyOrder(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		_, store, shape := specimens(t, engine)
		rows := []ports.Row{
			{{Bytes: []byte("a")}, {Number: math.MinInt64}, {Number: 0}, {}, {}},
			specimen(9),
			{{Bytes: []byte("a")}, {Number: math.MaxInt64}, {Number: 1}, {Bytes: []byte("007 🦆\t'\\")}, {Bytes: []byte("\x00\xff\xfe🦆")}},
			{{Bytes: []byte("\xff")}, {}, {Null: true}, {Bytes: []byte("12")}, {Bytes: bytes.Repeat([]byte{0}, 1<<20)}},
		}
		succeeds(t, store.Insert(t.Context(), []ports.Rows{{Shape: shape, Rows: []ports.Row{rows[3], rows[1]}}, {Shape: shape, Rows: []ports.Row{rows[2], rows[0]}}}))
		succeeds(t, store.Analyze(t.Context()))
		expectRows(t, store, ports.Selection{Shape: shape}, rows...)
		expectRows(t, store, ports.Selection{Shape: shape, Owner: []byte("a")}, rows[:3]...)
		expectRows(t, store, ports.Selection{Shape: shape, First: true}, rows[0])
	})
}

func TestCopiedBatchIsOneTransaction(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		_, store, shape := specimens(t, engine)
		twice := ports.Rows{Shape: shape, Rows: []ports.Row{specimen(1)}}
		if err := store.Insert(t.Context(), []ports.Rows{twice, twice}); !errors.Is(err, ports.ErrRowTaken) {
			t.Errorf("a row inserted twice: %v", err)
		}
		expectRows(t, store, ports.Selection{Shape: shape})
	})
}

func TestSnapshotHoldsUpNoWriterAndSeesNone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		url, store, shape := specimens(t, engine)
		succeeds(t, store.Snapshot(t.Context(), func(scanner ports.Scanner) error {
			for order := range int64(2) {
				if rows, err := scanned(t.Context(), scanner, ports.Selection{Shape: shape}); err != nil || len(rows) > 0 {
					t.Errorf("the snapshot has %v, %v", rows, err)
				}
				succeeds(t, testdb.OpenURL(t, url).Copier().Insert(t.Context(), []ports.Rows{{Shape: shape, Rows: []ports.Row{specimen(order)}}}))
			}
			return nil
		}))
		stop := errors.New("enough")
		err := store.Snapshot(t.Context(), func(scanner ports.Scanner) error {
			return scanner.Scan(t.Context(), ports.Selection{Shape: shape}, func(ports.Row) error { return stop })
		})
		if !errors.Is(err, stop) {
			t.Errorf("a scan that was stopped: %v", err)
		}
		expectRows(t, store, ports.Selection{Shape: shape}, specimen(0), specimen(1))
	})
}

func TestFreezeKeepsOutWritersAndOtherFreezes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		url, store, shape := specimens(t, engine)
		other, batch := testdb.OpenURL(t, url).Copier(), []ports.Rows{{Shape: shape, Rows: []ports.Row{specimen(1)}}}
		succeeds(t, store.Freeze(t.Context(), func() error {
			if err := other.Freeze(t.Context(), func() error { return nil }); !errors.Is(err, ports.ErrBusy) {
				t.Errorf("a second freeze: %v", err)
			}
			briefly, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			if other.Insert(briefly, batch) == nil {
				t.Error("a write got through")
			}
			expectRows(t, store, ports.Selection{Shape: shape})
			return nil
		}))
		succeeds(t, other.Insert(t.Context(), batch))
	})
}

func TestOneClaimAtATime(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		url := engine.URL(t)
		first, second := testdb.OpenURL(t, url).Copier(), testdb.OpenURL(t, url).Copier()
		errRan := errors.New("the work ran")
		claim := func() error { return second.Claim(t.Context(), func() error { return errRan }) }
		failsWith(t, first.Claim(t.Context(), claim), ports.ErrBusy)
		failsWith(t, claim(), errRan)
	})
}

func TestBackupLogKeepsTheLatestOfEachKind(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		control := engine.Open(t, ports.RoleControl).Control()
		backup := func(kind ports.BackupKind, at int64) ports.Backup {
			return ports.Backup{Kind: kind, TakenAt: ports.FromMillis(at), Node: "node", File: "/b\xff.db", Bytes: at}
		}
		succeeds(t, control.Update(t.Context(), func(tx ports.ControlTx) error {
			all := []ports.Backup{backup(ports.ManualBackup, 1), backup(ports.ManualBackup, 2), backup(ports.ScheduledBackup, 3)}
			for _, b := range all {
				succeeds(t, tx.Backups.Put(t.Context(), b))
			}
			got, err := tx.Backups.List(t.Context())
			if !reflect.DeepEqual(got, []ports.Backup{all[2], all[1]}) {
				t.Errorf("got %v", got)
			}
			return err
		}))
	})
}
