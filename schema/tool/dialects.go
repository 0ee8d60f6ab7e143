package main

import (
	"cmp"
	"go/scanner"
	"go/token"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// sqliteTypes gives the PostgreSQL type for which each of SQLite's stands.
var sqliteTypes = map[string]string{
	"INTEGER": "bigint", "REAL": "double precision", "TEXT": "text", "BLOB": "bytea", "BOOLEAN": "boolean",
}

// Each engine has a full-text index of its own, and that alone may differ.
func isFullTextTable(t ports.Table) bool {
	return t.Kind == ports.VirtualTable && strings.Contains(t.Options, "using fts5")
}

func isFullTextColumn(c ports.Column) bool { return c.Type == "tsvector" }

// portable keeps what both dialects must have alike.
func portable(catalog ports.Catalog) (kept ports.Catalog) {
	for _, t := range catalog.Tables {
		if isFullTextTable(t) {
			continue
		}
		table := ports.Table{Name: t.Name}
		for _, c := range t.Columns {
			column := ports.Column{Name: c.Name, Type: cmp.Or(sqliteTypes[c.Type], c.Type), NotNull: c.NotNull}
			if c.Default != "" {
				column.Default = "..."
			}
			if !isFullTextColumn(c) {
				table.Columns = append(table.Columns, column)
			}
		}
		kept.Tables = append(kept.Tables, table)
	}
	return kept
}

func (all *findings) compareDialects(role ports.Role, catalogs map[ports.Dialect]ports.Catalog) {
	if changes := diff(portable(catalogs[ports.SQLite]), portable(catalogs[ports.Postgres])); len(changes) > 0 {
		all.fault(bothFolders(role), "the dialects disagree (- SQLite, + PostgreSQL)\n%s", unified(changes))
	}
}

func bothFolders(role ports.Role) string { return "schema/*/" + string(role) }

var namedParameter = regexp.MustCompile(`@\w+|\bsqlc\.\w+`)

// findUnbound finds the parameters that sqlc silently leaves unbound on SQLite.
func (all *findings) findUnbound(tree fs.FS) error {
	for _, name := range glob(tree, "adapters/sqlite/*/*.sql.go") {
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		var lexer scanner.Scanner
		lexer.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
		for _, kind, literal := lexer.Scan(); kind != token.EOF; _, kind, literal = lexer.Scan() {
			query, _ := strconv.Unquote(literal)
			if parameter := namedParameter.FindString(bare(query)); parameter != "" {
				title, _, _ := strings.Cut(query, "\n")
				all.fault(name, "%s is unbound in %q; sqlc skips DO UPDATE and ORDER BY, so use excluded.COLUMN or a subquery", parameter, title)
			}
		}
	}
	return nil
}
