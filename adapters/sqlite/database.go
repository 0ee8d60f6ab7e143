package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"sync/atomic"

	"github.com/tarnmem/tarn/ports"
)

const defaultReaders = 4

// database is one file, with one writing connection and a few reading ones.
// A nil in either channel stands for a connection not yet opened.
type database struct {
	path    string
	handle  *sql.DB
	writer  chan *conn
	readers chan *conn
	// writerSetup runs on each new writing connection.
	writerSetup string
	waits       atomic.Int64 // for a connection
	// scrubbing admits one scrub, which keeps a reader while it waits for the writer.
	scrubbing chan struct{}
}

func newDatabase(path string, options ports.OpenOptions) *database {
	settings, setup := url.Values{"_pragma": connectionPragmas}, writerSetup
	switch options.Use {
	case ports.LiveFile:
	case ports.DraftFile:
		setup = draftSetup
	case ports.SealedFile:
		settings = url.Values{"mode": {"ro"}, "immutable": {"1"}}
	}
	db := &database{
		path:    path,
		handle:  sql.OpenDB(connector{path, settings}),
		writer:  make(chan *conn, 1),
		readers: make(chan *conn, cmp.Or(options.MaxConns, defaultReaders)),

		writerSetup: setup,
		scrubbing:   make(chan struct{}, 1),
	}
	db.writer <- nil
	for range cap(db.readers) {
		db.readers <- nil
	}
	return db
}

// beside names a file that belongs to the database. It follows links, as SQLite
// does for its log, so that processes meet under whichever name they know it by.
func (db *database) beside(suffix string) string {
	target, _ := filepath.EvalSymlinks(db.path) // a file that is not there yet has only this name
	return cmp.Or(target, db.path) + suffix
}

func (*database) Dialect() ports.Dialect { return ports.SQLite }

// Health has nothing to report: a file has no standby to lose.
func (*database) Health(context.Context) ports.Health { return ports.Health{} }

func (db *database) Connections() ports.Connections {
	limit := cap(db.writer) + cap(db.readers)
	return ports.Connections{Open: db.handle.Stats().OpenConnections, InUse: limit - len(db.writer) - len(db.readers), Max: limit, Waits: db.waits.Load()}
}

// Close waits for the transactions under way.
func (db *database) Close() error {
	for _, slots := range []chan *conn{db.readers, db.writer} {
		for range cap(slots) {
			if c := <-slots; c != nil {
				c.close()
			}
		}
		for range cap(slots) {
			slots <- nil // later calls fail on the closed handle
		}
	}
	return db.handle.Close()
}

// write runs work in an immediate transaction, and commits if it returns nil.
func (db *database) write(ctx context.Context, work func(*conn) error) error {
	return db.borrow(ctx, db.writer, func(c *conn) error { return c.writeInTurn(ctx, work) })
}

// read runs work on one snapshot.
func (db *database) read(ctx context.Context, work func(*conn) error) error {
	return db.borrow(ctx, db.readers, func(c *conn) error { return c.transact(ctx, beginRead, work) })
}

// borrow lends work a connection, and translates the error of either.
func (db *database) borrow(ctx context.Context, slots chan *conn, work func(*conn) error) error {
	if len(slots) == 0 {
		db.waits.Add(1)
	}
	var c *conn
	select {
	case c = <-slots:
	case <-ctx.Done():
		return db.translate(ctx.Err())
	}
	defer func() {
		if c != nil && c.broken {
			c.close()
			c = nil
		}
		slots <- c
	}()
	if c == nil {
		setup := readerSetup
		if slots == db.writer {
			setup = db.writerSetup
		}
		var err error
		if c, err = connect(ctx, db.handle, setup); err != nil {
			return db.translate(err)
		}
	}
	return db.translate(work(c))
}

// query runs one read on a snapshot and returns its result.
func query[T any](ctx context.Context, db *database, work func(*conn) (T, error)) (result T, err error) {
	err = db.read(ctx, func(c *conn) error {
		result, err = work(c)
		return err
	})
	return result, err
}
