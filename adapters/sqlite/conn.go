package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"modernc.org/sqlite"
)

// connector opens connections to one file, which it creates owner-only.
type connector struct {
	path     string
	settings url.Values
}

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	if err := createFile(c.path); err != nil {
		return nil, err
	}
	return c.Driver().Open(fileURI(c.path, c.settings))
}

// Closing a descriptor of a file that SQLite has open would drop the process's
// locks on it. So only a new file is opened, and no connection overtakes that.
var creation sync.Mutex

func createFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creation.Lock()
	defer creation.Unlock()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// conn is what sqlc's queries run on. It prepares each statement on first
// use: a server pays once, and a short command only for what it runs.
type conn struct {
	raw      *sql.Conn
	prepared map[string]*sql.Stmt
	broken   bool
	// erased is set by a transaction that forgets, and is scrubbed at once.
	erased bool
	// yieldsUntil is when the connection may take the write lock again.
	yieldsUntil time.Time
}

// connect opens a connection. Only a writer's setup changes the file's format,
// so that looking at a stranger's file leaves it alone.
func connect(ctx context.Context, handle *sql.DB, setup string) (*conn, error) {
	c := &conn{prepared: map[string]*sql.Stmt{}}
	err := whileBusy(ctx, func() (err error) {
		c.raw, err = handle.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := whileBusy(ctx, func() error { return c.script(ctx, setup) }); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

const (
	lockTimeout = 10 * time.Second
	// Whoever waits for the lock looks this often, give or take a half.
	lockPoll = 4 * time.Millisecond
	// Short transactions leave the lock free often enough to be seen. These do not.
	longWrite = 100 * time.Millisecond
)

// whileBusy repeats attempt until the file is free. SQLite's own busy handler
// cannot be cancelled, looks too rarely to get past a steady writer, and is not
// called at all in the switch to WAL.
func whileBusy(ctx context.Context, attempt func() error) error {
	if err := attempt(); !isBusy(err) {
		return err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: lockPoll}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if err != nil && !isBusy(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(lockTimeout))
	return err
}

// script runs statements that are not worth keeping prepared.
func (c *conn) script(ctx context.Context, statements string) error {
	_, err := c.raw.ExecContext(ctx, statements)
	return err
}

func (c *conn) transact(ctx context.Context, begin string, work func(*conn) error) error {
	// The wait for the lock may be interrupted, but neither end of a transaction.
	waiting, ctx := ctx, context.WithoutCancel(ctx)
	if err := whileBusy(waiting, func() error {
		_, err := c.ExecContext(ctx, begin)
		return err
	}); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_, err := c.ExecContext(ctx, rollback)
			c.broken = err != nil
		}
	}()
	if err := work(c); err != nil {
		return err
	}
	_, err := c.ExecContext(ctx, commit)
	committed = err == nil
	return err
}

// writeInTurn is a write transaction. SQLite has no queue for its lock, so after a
// long one it leaves the lock free until every waiting process has looked.
func (c *conn) writeInTurn(ctx context.Context, work func(*conn) error) error {
	time.Sleep(time.Until(c.yieldsUntil))
	var locked time.Time
	err := c.transact(ctx, beginWrite, func(c *conn) error {
		locked = time.Now()
		return work(c)
	})
	if !locked.IsZero() && time.Since(locked) >= longWrite {
		c.yieldsUntil = time.Now().Add(2 * lockPoll)
	}
	return err
}

func (c *conn) close() {
	for _, statement := range c.prepared {
		_ = statement.Close()
	}
	// ErrBadConn makes database/sql close the connection, not pool it.
	_ = c.raw.Raw(func(any) error { return driver.ErrBadConn })
}

func (c *conn) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement, ok := c.prepared[query]; ok {
		return statement, nil
	}
	statement, err := c.raw.PrepareContext(ctx, query)
	if err == nil {
		c.prepared[query] = statement
	}
	return statement, err
}

func (c *conn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (c *conn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (c *conn) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return c.raw.QueryRowContext(ctx, query, args...) // the only way to a Row that holds the error
	}
	return statement.QueryRowContext(ctx, args...)
}
