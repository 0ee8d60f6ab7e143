package transfer_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnmem/tarn/adapters/backupfile"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/testdb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused[Result any](t *testing.T, want error) func(Result, error) {
	return func(_ Result, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %s", err, ports.Classify(want).Code)
		}
	}
}

func on(url ports.DatabaseURL) ports.DatabaseConfig { return ports.DatabaseConfig{URL: url} }

func newestPostgres(t *testing.T) testdb.Engine {
	engines := testdb.Engines(t)
	return engines[len(engines)-1]
}

// newCopier lets wrap, which may be nil, stand before each database.
func newCopier(wrap func(ports.Database) ports.Database) transfer.Copier {
	open := func(ctx context.Context, options ports.OpenOptions) (ports.Database, error) {
		db, err := map[string]ports.Driver{"sqlite": sqlite.Driver{}, "postgres": postgres.Driver{}}[options.URL.Scheme()].Open(ctx, options)
		if err == nil && wrap != nil {
			db = wrap(db)
		}
		return db, err
	}
	return transfer.Copier{Opener: migrate.Opener{Open: open, Histories: schema.History}, Files: backupfile.Files{}, Clock: ports.SystemClock{}}
}

var (
	copier    = newCopier(nil)
	errKilled = errors.New("killed")
)

// killedAt returns a copier that makes so many writes, and no more.
func killedAt(writes int64) transfer.Copier {
	var left atomic.Int64
	left.Store(writes)
	return killedAfter(&left)
}

func killedAfter(left *atomic.Int64) transfer.Copier {
	return beforeEachWrite(func() error {
		if left.Add(-1) < 0 {
			return errKilled
		}
		return nil
	})
}

func beforeEachWrite(gate func() error) transfer.Copier {
	return newCopier(func(db ports.Database) ports.Database { return &gated{db, gate} })
}

type gated struct {
	ports.Database
	gate func() error
}

type (
	gatedCopier struct {
		ports.CopyStore
		*gated
	}
	gatedSchema struct {
		ports.SchemaStore
		*gated
	}
	gatedControl struct {
		ports.ControlStore
		*gated
	}
	gatedReplay struct {
		ports.ReplayStore
		*gated
	}
)

func (g *gated) Copier() ports.CopyStore     { return gatedCopier{g.Database.Copier(), g} }
func (g *gated) Schema() ports.SchemaStore   { return gatedSchema{g.Database.Schema(), g} }
func (g *gated) Control() ports.ControlStore { return gatedControl{g.Database.Control(), g} }
func (g *gated) Replay() ports.ReplayStore   { return gatedReplay{g.Database.Replay(), g} }

func (g *gated) pass(write func() error) error {
	if err := g.gate(); err != nil {
		return err
	}
	return write()
}

func (g gatedCopier) Insert(ctx context.Context, batch []ports.Rows) error {
	return g.pass(func() error { return g.CopyStore.Insert(ctx, batch) })
}

func (g gatedSchema) Migrate(ctx context.Context, work func(ports.SchemaTx) error) error {
	return g.pass(func() error { return g.SchemaStore.Migrate(ctx, work) })
}

func (g gatedControl) Update(ctx context.Context, work func(ports.ControlTx) error) error {
	return g.pass(func() error { return g.ControlStore.Update(ctx, work) })
}

func (g gatedReplay) Update(ctx context.Context, buckets []ports.Bucket, work func(map[ports.Bucket]ports.BucketState, ports.ReplayTx) error) error {
	return g.pass(func() error { return g.ReplayStore.Update(ctx, buckets, work) })
}

// untouching fails the test at any write.
func untouching(t *testing.T) transfer.Copier {
	return beforeEachWrite(func() error {
		t.Error("something was written")
		return errKilled
	})
}

func exec(t *testing.T, url ports.DatabaseURL, statement string) {
	t.Helper()
	db := testdb.Raw(t, url)
	_, err := db.Exec(statement)
	must(t, errors.Join(err, db.Close()))
}

// dump reads tables by other means than the copier's, as sorted lines.
func dump(t *testing.T, url ports.DatabaseURL, shapes ...*ports.Shape) map[string][]string {
	t.Helper()
	db, all := testdb.Raw(t, url), map[string][]string{}
	defer func() { must(t, db.Close()) }()
	for _, shape := range shapes {
		rows, err := db.Query(`SELECT "` + strings.Join(shape.Columns, `", "`) + `" FROM ` + shape.Table)
		must(t, err)
		for rows.Next() {
			cells := make([]sql.NullString, len(shape.Columns))
			targets := make([]any, len(cells))
			for i := range cells {
				targets[i] = &cells[i]
			}
			must(t, rows.Scan(targets...))
			for i := range cells {
				if shape.Types[i] == ports.FlagCell {
					cells[i].String = strings.NewReplacer("true", "1", "false", "0").Replace(cells[i].String)
				}
			}
			all[shape.Table] = append(all[shape.Table], fmt.Sprintf("%#v", cells))
		}
		must(t, errors.Join(rows.Err(), rows.Close()))
		slices.Sort(all[shape.Table])
	}
	return all
}

func expectSameInstance(t *testing.T, want, got ports.DatabaseURL) {
	t.Helper()
	shapes := transfer.Shapes(t, ports.RoleLocal)
	a, b := dump(t, want, shapes...), dump(t, got, shapes...)
	if len(a) != len(shapes) || !maps.EqualFunc(a, b, slices.Equal) {
		t.Fatalf("%s has\n%.900v\nand %s has\n%.900v", want, a, got, b)
	}
}

// newInstance has rows in every table, with the bytes that engines stumble over.
func newInstance(t *testing.T, engine testdb.Engine) ports.DatabaseURL {
	url := engine.URL(t)
	var batch []ports.Rows
	for _, shape := range transfer.Shapes(t, ports.RoleLocal) {
		rows := ports.Rows{Shape: shape}
		for n := int64(1); n <= 3 && (n == 1 || shape.Key[0] != "singleton"); n++ {
			rows.Rows = append(rows.Rows, ports.Map(shape.Types, func(holds ports.CellType) ports.Cell {
				return map[ports.CellType]ports.Cell{
					ports.NumberCell: {Number: n},
					ports.FlagCell:   {Number: n % 2},
					ports.TextCell:   {Bytes: []byte([]string{"", "Zebra", "ähre🦆", "apple"}[n])},
					ports.BytesCell:  {Bytes: []byte([]string{"", "", "\x00nul\x00", "\xff\xfe🦆"}[n])},
				}[holds]
			}))
		}
		batch = append(batch, rows)
	}
	db := testdb.OpenURL(t, url, ports.RoleLocal)
	must(t, errors.Join(db.Copier().Insert(t.Context(), batch), db.Close()))
	return url
}

func pathOf(url ports.DatabaseURL) string { return strings.TrimPrefix(url.Reveal(), "sqlite://") }

func contentOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}
