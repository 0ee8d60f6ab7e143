package main

import (
	"context"
	"fmt"
	"io/fs"

	"ariga.io/atlas/sql/postgres"
	"ariga.io/atlas/sql/schema"
	"ariga.io/atlas/sql/sqlite"

	"github.com/tarnmem/tarn/ports"
)

// An inspection is a desired schema as tarn's driver and Atlas each see it.
type inspection struct {
	catalog ports.Catalog
	atlas   *schema.Schema
}

func (e *engine) inspect(ctx context.Context, f folder, tree fs.FS) (seen inspection, err error) {
	desired, err := f.desired(tree)
	if err != nil {
		return seen, err
	}
	s, err := e.scratch(ctx)
	if err != nil {
		return seen, err
	}
	defer s.close()
	if seen.catalog, err = s.run(ctx, desired); err != nil {
		return seen, err
	}
	open := postgres.Open
	if e.dialect == ports.SQLite {
		open = sqlite.Open
	}
	driver, err := open(s.raw)
	if err != nil {
		return seen, err
	}
	// Atlas takes a virtual table and its shadow tables for ordinary ones.
	options := &schema.InspectOptions{Tables: []string{""}}
	for _, t := range seen.catalog.Tables {
		if t.Kind == ports.PlainTable {
			options.Tables = append(options.Tables, t.Name)
		}
	}
	if seen.atlas, err = driver.InspectSchema(ctx, "", options); err == nil {
		seen.atlas.Name = string(f.role)
	}
	return seen, err
}

// atlasDiff returns a line for each change that Atlas finds.
func atlasDiff(dialect ports.Dialect, from, to *schema.Schema) (lines []string, err error) {
	differ := postgres.DefaultDiff
	if dialect == ports.SQLite {
		differ = sqlite.DefaultDiff
	}
	changes, err := differ.SchemaDiff(from, to, schema.DiffNormalized())
	for _, c := range changes {
		modified, ok := c.(*schema.ModifyTable)
		if !ok {
			lines = append(lines, summarize(c))
			continue
		}
		for _, inner := range modified.Changes {
			lines = append(lines, fmt.Sprintf("In `%s`: %s", modified.T.Name, summarize(inner)))
		}
	}
	return lines, err
}

func summarize(c schema.Change) string {
	switch c := c.(type) {
	case *schema.AddTable:
		return "New table `" + c.T.Name + "`"
	case *schema.DropTable:
		return "Dropped table `" + c.T.Name + "`"
	case *schema.AddColumn:
		return "new column `" + c.C.Name + "`"
	case *schema.DropColumn:
		return "dropped column `" + c.C.Name + "`"
	case *schema.ModifyColumn:
		return "changed column `" + c.To.Name + "`"
	case *schema.AddIndex:
		return "new index `" + c.I.Name + "`"
	case *schema.DropIndex:
		return "dropped index `" + c.I.Name + "`"
	case *schema.ModifyIndex:
		return "changed index `" + c.To.Name + "`"
	}
	return "changed constraints, types or options"
}
