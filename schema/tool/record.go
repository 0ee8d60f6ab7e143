package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"ariga.io/atlas/sql/migrate"

	"github.com/tarnmem/tarn/ports"
)

const recordHint = "after an edit by hand, run `go run ./schema/tool record`"

// record rewrites all that follows from the roles' migrations.
func (p project) record(ctx context.Context, roles []ports.Role) error {
	for _, f := range foldersOf(roles...) {
		if err := p.rehash(f); err != nil {
			return err
		}
		if err := p.recordCatalogs(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

func (p project) rehash(f folder) error {
	dir, err := migrate.NewLocalDir(filepath.Join(p.root, f.String(), "migrations"))
	if err != nil {
		return err
	}
	sum, err := dir.Checksum()
	if err != nil {
		return err
	}
	return migrate.WriteSumFile(dir, sum)
}

func (p project) recordCatalogs(ctx context.Context, f folder) error {
	history, err := f.history(p.tree())
	if err != nil {
		return err
	}
	catalogs, err := p.engines.newest(f.dialect).replay(ctx, f, history)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(p.root, f.String(), "catalog")); err != nil {
		return err
	}
	for i, m := range history {
		encoded, err := encodeCatalog(catalogs[i])
		if err != nil {
			return err
		}
		if err := p.write(f.catalogFile(m), encoded); err != nil {
			return err
		}
	}
	return nil
}

func encodeCatalog(catalog ports.Catalog) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(catalog)
	return encoded.Bytes(), err
}
