package main

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	_ "modernc.org/sqlite" // the engine that tarn has
)

var anyWord = regexp.MustCompile(`\w+`)

// plainFTS5 returns the usual way to search notes: stemming, any word, BM25. Its
// index is merged and cached, and it runs in this process.
func (h *harness) plainFTS5(ctx context.Context, notes []note) (func(context.Context, string) ([]string, error), error) {
	db, err := sql.Open("sqlite", filepath.Join(h.work, "fts5.db")+"?_pragma=cache_size(-262144)")
	if err != nil {
		return nil, err
	}
	h.onClose(db.Close)
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, `CREATE VIRTUAL TABLE notes USING fts5(body, ref UNINDEXED, tokenize='porter unicode61');
		INSERT INTO notes SELECT value ->> 'text', value ->> 'ref' FROM json_each(CAST(?1 AS TEXT));
		INSERT INTO notes (notes) VALUES ('optimize')`, jsonLines(notes)); err != nil {
		return nil, err
	}
	return func(ctx context.Context, query string) (refs []string, err error) {
		match := `"` + strings.Join(anyWord.FindAllString(query, -1), `" OR "`) + `"`
		rows, err := db.QueryContext(ctx, "SELECT ref, body FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT 10", match)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		for rows.Next() {
			var ref, body string
			err = errors.Join(err, rows.Scan(&ref, &body))
			refs = append(refs, ref)
		}
		return refs, errors.Join(err, rows.Err())
	}, nil
}
