package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// This file reads two layouts of https://sqlite.org/fileformat2.html.

// gapOf returns the unused bytes between a tree page's cell pointers and its
// cells, and nothing for any other page. See [pagesArePlain].
func gapOf(page []byte) []byte {
	var header int
	switch page[0] {
	case 0x02, 0x05: // the interior of an index, of a table
		header = 12
	case 0x0a, 0x0d: // their leaves
		header = 8
	default:
		return nil
	}
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := cmp.Or(int(binary.BigEndian.Uint16(page[5:])), 1<<16)
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

func isSoiled(page []byte) bool {
	gap := gapOf(page)
	return bytes.Count(gap, []byte{0}) < len(gap)
}

func soiledPages(ctx context.Context, c *conn) (soiled []int64, _ error) {
	rows, err := c.QueryContext(ctx, pageList)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var number int64
		var page sql.RawBytes
		if err := rows.Scan(&number, &page); err != nil {
			return nil, err
		}
		if isSoiled(page) {
			soiled = append(soiled, number)
		}
	}
	return soiled, rows.Err()
}

// clearPages zeroes the gaps of these pages as they are now.
func clearPages(ctx context.Context, c *conn, numbers []int64) error {
	ctx = context.WithoutCancel(ctx) // one that can end would cost each statement a goroutine
	return each(numbers, func(number int64) error {
		var page []byte
		err := c.QueryRowContext(ctx, pageGet, number).Scan(&page)
		if errors.Is(err, sql.ErrNoRows) || err == nil && !isSoiled(page) {
			return nil
		} else if err != nil {
			return err
		}
		clear(gapOf(page))
		_, err = c.ExecContext(ctx, pagePut, page, number)
		return err
	})
}

// loggedPages lists the pages that a write-ahead log holds, and perhaps others.
// SQLite takes no lock on that file, so closing it drops none.
func loggedPages(path string) (numbers []int64, _ error) {
	const logHeader, frameHeader, pageSizeAt = 32, 24, 8
	log, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	var word [4]byte
	_, err = log.ReadAt(word[:], pageSizeAt)
	frame := frameHeader + int64(binary.BigEndian.Uint32(word[:]))
	for at := int64(logHeader); err == nil; at += frame {
		if _, err = log.ReadAt(word[:], at); err == nil {
			numbers = append(numbers, int64(binary.BigEndian.Uint32(word[:])))
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}
