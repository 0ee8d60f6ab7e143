package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// An engine makes throwaway databases.
type engine struct {
	name    string
	dialect ports.Dialect
	dir     string         // holds SQLite's files
	server  *testdb.Server // holds a schema for each PostgreSQL database
}

// engines are SQLite, and the versions of PostgreSQL from old to new.
type engines []*engine

// startEngines returns what is to be closed even when it fails.
func startEngines(ctx context.Context) (engines, error) {
	installations, err := testdb.Installations()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "tarn-schema-")
	if err != nil {
		return nil, err
	}
	all := engines{{name: "sqlite", dialect: ports.SQLite, dir: dir}}
	var starts errgroup.Group
	for _, installation := range installations {
		e := &engine{name: installation.Name(), dialect: ports.Postgres}
		all = append(all, e)
		starts.Go(func() (err error) {
			e.server, err = installation.Start(ctx, nil)
			return err
		})
	}
	return all, starts.Wait()
}

func (all engines) close() (err error) {
	for _, e := range all {
		if e.server != nil {
			err = errors.Join(err, e.server.Close())
		} else if e.dir != "" {
			err = errors.Join(err, os.RemoveAll(e.dir))
		}
	}
	return err
}

func (all engines) String() string {
	return strings.Join(ports.Map(all, func(e *engine) string { return e.name }), ", ")
}

func (all engines) of(dialect ports.Dialect) (matching engines) {
	for _, e := range all {
		if e.dialect == dialect {
			matching = append(matching, e)
		}
	}
	return matching
}

func (all engines) newest(dialect ports.Dialect) *engine {
	matching := all.of(dialect)
	return matching[len(matching)-1]
}

// A scratch is an empty database, reached through tarn's own driver and, for
// Atlas, directly.
type scratch struct {
	ports.Database
	raw *sql.DB
}

func (e *engine) scratch(ctx context.Context) (s scratch, err error) {
	name := "scratch_" + strings.ToLower(rand.Text())
	var driver ports.Driver
	var options ports.OpenOptions
	if e.dialect == ports.SQLite {
		file := filepath.Join(e.dir, name)
		driver, options.URL = sqlite.Driver{}, ports.SQLiteURL(file)
		s.raw, err = sql.Open("sqlite", file)
	} else {
		driver, options.URL = postgres.Driver{}, ports.NewDatabaseURL(e.server.URL()+"&search_path="+name)
		if s.raw, err = sql.Open("pgx", options.URL.Reveal()); err == nil {
			_, err = s.raw.ExecContext(ctx, "CREATE SCHEMA "+name)
		}
	}
	if err == nil {
		s.Database, err = driver.Open(ctx, options)
	}
	return s, err
}

func (s scratch) close() { _, _ = s.Close(), s.raw.Close() }

// run executes a script as the binary would a migration, and returns the
// catalog after it.
func (s scratch) run(ctx context.Context, script string) (ports.Catalog, error) {
	if err := s.Schema().Migrate(ctx, func(tx ports.SchemaTx) error { return tx.Exec(ctx, script) }); err != nil {
		return ports.Catalog{}, err
	}
	return s.Schema().Catalog(ctx)
}

// migrate returns the catalog after each migration.
func (s scratch) migrate(ctx context.Context, f folder, history []ports.Migration) ([]ports.Catalog, error) {
	catalogs := make([]ports.Catalog, len(history))
	for i, m := range history {
		var err error
		if catalogs[i], err = s.run(ctx, m.Up); err != nil {
			return nil, fmt.Errorf("%s fails: %w", f.upFile(m), err)
		}
	}
	return catalogs, nil
}

// replay migrates a database of its own.
func (e *engine) replay(ctx context.Context, f folder, history []ports.Migration) ([]ports.Catalog, error) {
	s, err := e.scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.migrate(ctx, f, history)
}

// describe returns the catalog of a desired schema.
func (e *engine) describe(ctx context.Context, f folder, desired string) (ports.Catalog, error) {
	s, err := e.scratch(ctx)
	if err != nil {
		return ports.Catalog{}, err
	}
	defer s.close()
	catalog, err := s.run(ctx, desired)
	if err != nil {
		return catalog, fmt.Errorf("the desired schema in %s fails on %s: %w", f, e.name, err)
	}
	return catalog, nil
}
