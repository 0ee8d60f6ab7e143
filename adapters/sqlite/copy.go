package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tarnmem/tarn/ports"
)

const freezeWait = 2 * time.Second

type copyStore struct{ db *database }

func (db *database) Copier() ports.CopyStore { return copyStore{db} }

func (s copyStore) Snapshot(ctx context.Context, work func(ports.Scanner) error) error {
	return s.db.read(ctx, func(c *conn) error { return work(scanner{s.db, c}) })
}

type scanner struct {
	db *database
	c  *conn
}

func (s scanner) Scan(ctx context.Context, selection ports.Selection, each func(ports.Row) error) error {
	var arguments []any
	if selection.Owner != nil {
		arguments = append(arguments, selection.Owner)
	}
	rows, err := s.c.QueryContext(ctx, selectRows(selection), arguments...)
	if err != nil {
		return s.db.translate(err)
	}
	defer func() { _ = rows.Close() }()
	row, targets := make(ports.Row, len(selection.Columns)), make([]any, len(selection.Columns))
	for i := range row {
		targets[i] = &cell{&row[i], selection.Types[i]}
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return errFile.Withf("table %s of %s holds a value that tarn does not write", selection.Table, s.db.path).
				WithHint("correct that row, or restore a backup").Wrap(err)
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return s.db.translate(rows.Err())
}

// cell carries a [ports.Cell] through database/sql, in either direction.
type cell struct {
	*ports.Cell
	holds ports.CellType
}

// Scan refuses what only SQLite would store in such a column.
func (c *cell) Scan(stored any) error {
	fits := c.holds == ports.BytesCell || c.holds == ports.TextCell
	switch value := stored.(type) {
	case nil:
		*c.Cell, fits = ports.Cell{Null: true}, true
	case []byte:
		*c.Cell = ports.Cell{Bytes: value}
	case string:
		*c.Cell = ports.Cell{Bytes: []byte(value)}
	case int64:
		*c.Cell, fits = ports.Cell{Number: value}, c.holds == ports.NumberCell || c.holds == ports.FlagCell && value&^1 == 0
	default:
		fits = false
	}
	if !fits {
		return fmt.Errorf("it should hold %s", c.holds)
	}
	return nil
}

func (c *cell) Value() (driver.Value, error) {
	switch {
	case c.Null:
		return nil, nil
	case c.holds == ports.TextCell:
		return string(c.Bytes), nil
	case c.holds == ports.BytesCell && c.Bytes == nil:
		return []byte{}, nil
	case c.holds == ports.BytesCell:
		return c.Bytes, nil
	}
	return c.Number, nil
}

func (s copyStore) Insert(ctx context.Context, batch []ports.Rows) error {
	return s.db.write(ctx, func(c *conn) error {
		// The driver would start a goroutine for each row, to watch ctx.
		ctx := context.WithoutCancel(ctx)
		return each(batch, func(rows ports.Rows) error {
			statement, cells, arguments := insertRow(rows.Shape), make([]cell, len(rows.Columns)), make([]any, len(rows.Columns))
			return each(rows.Rows, func(row ports.Row) error {
				for i := range row {
					cells[i] = cell{&row[i], rows.Types[i]}
					arguments[i] = &cells[i]
				}
				_, err := c.ExecContext(ctx, statement, arguments...)
				return err
			})
		})
	})
}

func (s copyStore) Freeze(ctx context.Context, work func() error) error {
	ctx, cancel := context.WithTimeout(ctx, freezeWait)
	defer cancel()
	return s.db.write(ctx, func(*conn) error { return work() })
}

func (s copyStore) Claim(_ context.Context, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(s.db.path), 0o700); err != nil {
		return s.db.translate(err)
	}
	lock := flock.New(s.db.beside("-copy.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return s.db.translate(err)
	} else if !locked {
		return ports.ErrBusy
	}
	failure := work()
	_ = os.Remove(lock.Path()) // Windows keeps a file that is open
	return errors.Join(failure, lock.Close())
}

// Analyze does nothing: every query is written to find its index without statistics.
func (copyStore) Analyze(context.Context) error { return nil }
