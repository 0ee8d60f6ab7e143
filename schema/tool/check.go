package main

import (
	"bytes"
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// check returns all that is wrong with the checkout's schemas. With an empty
// base, the branch's own history says what has landed.
func (p project) check(ctx context.Context, base string) (found findings, err error) {
	for _, role := range rolesIn(p.tree()) {
		p.checkRole(ctx, role, &found)
	}
	if err := p.checkLanded(ctx, base, &found); err != nil {
		return found, err
	}
	return found, found.findUnbound(p.tree())
}

func (p project) checkRole(ctx context.Context, role ports.Role, found *findings) {
	names, catalogs := map[ports.Dialect][]string{}, map[ports.Dialect]ports.Catalog{}
	for _, f := range foldersOf(role) {
		history, catalog, err := p.checkFolder(ctx, f, found)
		if err != nil {
			found.fault(f.String(), "%v", err)
			continue
		}
		names[f.dialect], catalogs[f.dialect] = ports.Map(history, fileName), catalog
	}
	if len(catalogs) < len(dialects) {
		return
	}
	if !slices.Equal(names[ports.SQLite], names[ports.Postgres]) {
		found.fault(bothFolders(role), "the dialects have different migrations: %s on SQLite, %s on PostgreSQL", names[ports.SQLite], names[ports.Postgres])
	}
	found.compareDialects(role, catalogs)
}

// checkFolder returns the folder's migrations and desired catalog, or the fault
// that hides all others.
func (p project) checkFolder(ctx context.Context, f folder, found *findings) (history []ports.Migration, desired ports.Catalog, err error) {
	script, err := f.desired(p.tree())
	if err != nil {
		return nil, desired, err
	}
	if history, err = f.history(p.tree()); err != nil {
		return nil, desired, err
	}
	p.checkFiles(f, history, found)
	for _, e := range p.engines.of(f.dialect) {
		if desired, err = e.describe(ctx, f, script); err != nil {
			return nil, desired, err
		}
		if err := e.checkHistory(ctx, f, history, desired, found); err != nil {
			return nil, desired, err
		}
	}
	return history, desired, nil
}

func (p project) checkFiles(f folder, history []ports.Migration, found *findings) {
	if fileName(history[0]) != baselineFile {
		found.fault(f.upFile(history[0]), "should be named %s", baselineFile)
	}
	for _, m := range history[1:] {
		found.lintStatements(f.upFile(m), f.dialect, m.Up)
	}
	expected := slices.Concat(ports.Map(history[1:], f.downFile), ports.Map(history, f.catalogFile))
	for _, name := range slices.Concat(glob(p.tree(), f.String()+"/down/*"), glob(p.tree(), f.String()+"/catalog/*")) {
		if !slices.Contains(expected, name) {
			found.fault(name, "belongs to no migration")
		}
	}
}

// checkHistory takes one database all the way up, and down again.
func (e *engine) checkHistory(ctx context.Context, f folder, history []ports.Migration, desired ports.Catalog, found *findings) error {
	s, err := e.scratch(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	catalogs, err := s.migrate(ctx, f, history)
	if err != nil {
		return err
	}
	for i, m := range history {
		encoded, err := encodeCatalog(catalogs[i])
		if err != nil {
			return err
		}
		if !bytes.Equal(encoded, m.Catalog) {
			found.fault(f.catalogFile(m), "is stale or missing on %s; %s", e.name, recordHint)
		}
		if i > 0 {
			found.lintChanges(f.upFile(m), diff(catalogs[i-1], catalogs[i]))
		}
	}
	if changes := diff(catalogs[len(catalogs)-1], desired); len(changes) > 0 {
		found.fault(f.String(), "the migrations (-) and the desired schema (+) differ; run `go run ./schema/tool new NAME`\n%s", unified(changes))
	}
	s.checkDowns(ctx, f, history, catalogs, found)
	return nil
}

// checkDowns stops at the first fault, which all later steps would repeat.
func (s scratch) checkDowns(ctx context.Context, f folder, history []ports.Migration, catalogs []ports.Catalog, found *findings) {
	for i := len(history) - 1; i > 0; i-- {
		name := f.downFile(history[i])
		if history[i].Down == "" {
			found.fault(name, "is missing or empty")
			return
		}
		reverted, err := s.run(ctx, history[i].Down)
		if err != nil {
			found.fault(name, "fails: %v", err)
			return
		}
		if changes := diff(catalogs[i-1], reverted); len(changes) > 0 {
			found.fault(name, "does not restore the previous catalog\n%s", unified(changes))
			return
		}
	}
}
