package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

type copyStore struct{ db *database }

func (db *database) Copier() ports.CopyStore { return copyStore{db} }

func (s copyStore) Snapshot(ctx context.Context, work func(ports.Scanner) error) error {
	return s.db.read(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, snapshotSettings); err != nil {
			return err
		}
		return work(scanner{s.db, conn})
	})
}

type scanner struct {
	db   *database
	conn *pgx.Conn
}

func (s scanner) Scan(ctx context.Context, selection ports.Selection, each func(ports.Row) error) error {
	arguments := []any{pgx.QueryResultFormats{pgx.BinaryFormatCode}}
	if selection.Owner != nil {
		arguments = append(arguments, selection.Owner)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, _ := s.conn.Query(ctx, selectRows(selection), arguments...)
	defer rows.Close()
	row := make(ports.Row, len(selection.Columns))
	for rows.Next() {
		for i, raw := range rows.RawValues() {
			row[i] = cellOf(raw, selection.Types[i])
		}
		if err := each(row); err != nil {
			cancel() // or Close would read all the rest
			return err
		}
	}
	return s.db.translate(rows.Err())
}

// cellOf reads the binary format of what selectRows returns.
func cellOf(raw []byte, holds ports.CellType) ports.Cell {
	switch {
	case raw == nil:
		return ports.Cell{Null: true}
	case holds == ports.NumberCell:
		return ports.Cell{Number: int64(binary.BigEndian.Uint64(raw))}
	case holds == ports.FlagCell:
		return ports.Cell{Number: int64(raw[0])}
	}
	return ports.Cell{Bytes: raw}
}

func valueOf(cell ports.Cell, holds ports.CellType) any {
	switch {
	case cell.Null:
		return nil
	case holds == ports.NumberCell:
		return cell.Number
	case holds == ports.FlagCell:
		return cell.Number != 0
	case holds == ports.TextCell:
		return string(cell.Bytes)
	case cell.Bytes == nil:
		return []byte{}
	}
	return cell.Bytes
}

func (s copyStore) Insert(ctx context.Context, batch []ports.Rows) error {
	return s.db.write(ctx, func(conn *pgx.Conn) error {
		for _, rows := range batch {
			values := make([]any, len(rows.Columns))
			source := pgx.CopyFromSlice(len(rows.Rows), func(n int) ([]any, error) {
				for i, cell := range rows.Rows[n] {
					values[i] = valueOf(cell, rows.Types[i])
				}
				return values, nil
			})
			if _, err := conn.CopyFrom(ctx, pgx.Identifier{rows.Table}, rows.Columns, source); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s copyStore) Freeze(ctx context.Context, work func() error) error {
	return s.hold(ctx, work, func(conn *pgx.Conn) error {
		tables, err := listTables(ctx, conn)
		if err == nil {
			_, err = conn.Exec(ctx, beginRead+";"+tableLock+strings.Join(tables, ", ")+againstWriters)
		}
		return err
	})
}

func (s copyStore) Claim(ctx context.Context, work func() error) error {
	return s.hold(ctx, work, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, copyLock)
		return err
	})
}

// hold runs work while a connection of its own keeps the locks that take got.
func (s copyStore) hold(ctx context.Context, work func() error, take func(*pgx.Conn) error) error {
	pooled, err := s.db.begin(ctx, s.db.pool, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, holdSettings)
		return err
	})
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer hangUp(conn) //nolint:errcheck // the locks go with the connection, however that ends
	if err := take(conn); err != nil {
		return s.db.translate(err)
	}
	// A connection that still answers has had its locks all along.
	return cmp.Or(work(), s.db.translate(conn.Ping(ctx)))
}

func (s copyStore) Analyze(ctx context.Context) error {
	return s.db.write(ctx, func(conn *pgx.Conn) error {
		tables, err := listTables(ctx, conn)
		if err == nil {
			_, err = conn.Exec(ctx, analyze+strings.Join(tables, ", "))
		}
		return err
	})
}
