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

	"modernc.org/sqlite"
)

// connector opens connections to one file, which it creates owner-only.
type connector struct{ path string }

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return nil, err
	}
	// Only a new file is opened here: closing a descriptor of a file that
	// SQLite has open would drop the process's locks on it.
	if file, err := os.OpenFile(c.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	dsn := url.URL{Scheme: "file", Path: c.path, RawQuery: url.Values{"_pragma": connectionPragmas}.Encode()}
	return c.Driver().Open(dsn.String())
}

// conn is what sqlc's queries run on. It prepares each statement on first
// use: a server pays once, and a short command only for what it runs.
type conn struct {
	raw      *sql.Conn
	prepared map[string]*sql.Stmt
	broken   bool
}

func (c *conn) transact(ctx context.Context, begin string, work func(*conn) error) error {
	// Neither end of a transaction may be interrupted.
	ctx = context.WithoutCancel(ctx)
	if _, err := c.ExecContext(ctx, begin); err != nil {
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
