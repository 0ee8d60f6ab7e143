package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

var migrationName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// An edit is how a folder's desired schema differs from its migrations.
type edit struct {
	folder
	history []ports.Migration
	desired string
	changes []change
}

// author writes the next migration of each role that was edited, and returns
// the files' names. It writes nothing if any edit is forbidden.
func (p project) author(ctx context.Context, name string) (written []string, err error) {
	if !migrationName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a migration: use small letters, digits and underscores", name)
	}
	var found findings
	var edits []edit
	for _, role := range rolesIn(p.tree()) {
		ofRole, err := p.editsOf(ctx, role, &found)
		if err != nil {
			return nil, err
		}
		edits = append(edits, ofRole...)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	if len(edits) == 0 {
		return nil, errors.New("the migrations already give the desired schemas; edit schema/DIALECT/ROLE/*.sql first")
	}
	var roles []ports.Role
	for _, e := range edits {
		m, err := e.plan(name)
		if err != nil {
			return written, err
		}
		if err := errors.Join(p.write(e.upFile(m), []byte(m.Up)), p.write(e.downFile(m), []byte(m.Down)), p.rehash(e.folder)); err != nil {
			return written, err
		}
		written, roles = append(written, e.upFile(m), e.downFile(m)), append(roles, e.role)
	}
	if err := p.record(ctx, slices.Compact(roles)); err != nil {
		return written, fmt.Errorf("%w; %s", err, recordHint)
	}
	return written, nil
}

// editsOf returns an edit for every dialect or for none, since they share
// version numbers.
func (p project) editsOf(ctx context.Context, role ports.Role, found *findings) ([]edit, error) {
	var edits []edit
	catalogs := map[ports.Dialect]ports.Catalog{}
	for _, f := range foldersOf(role) {
		history, historyErr := f.history(p.tree())
		desired, desiredErr := f.desired(p.tree())
		if err := errors.Join(historyErr, desiredErr); err != nil {
			return nil, err
		}
		engine := p.engines.newest(f.dialect)
		migrated, replayErr := engine.replay(ctx, f, history)
		catalog, describeErr := engine.describe(ctx, f, desired)
		if err := errors.Join(replayErr, describeErr); err != nil {
			return nil, err
		}
		changes := diff(migrated[len(migrated)-1], catalog)
		found.lintChanges(f.String(), changes)
		edits, catalogs[f.dialect] = append(edits, edit{f, history, desired, changes}), catalog
	}
	found.compareDialects(role, catalogs)
	if !slices.ContainsFunc(edits, func(e edit) bool { return len(e.changes) > 0 }) {
		return nil, nil
	}
	return edits, nil
}

// plan adds the new columns, and then copies each new object's statement from
// the desired schema. Atlas's planner would leave out triggers and virtual
// tables, and rebuild a SQLite table to add an indexed column or to drop one.
func (e edit) plan(name string) (ports.Migration, error) {
	var up, down []string
	for _, c := range e.changes {
		if c.to.kind == columnPart && !c.withTable {
			up = append(up, fmt.Sprintf(`ALTER TABLE "%s" ADD COLUMN "%s" %s;`, c.to.table, c.to.name, c.to.definition))
			down = append(down, fmt.Sprintf(`ALTER TABLE "%s" DROP COLUMN "%s";`, c.to.table, c.to.name))
		}
	}
	existing, existingErr := e.existingObjects()
	statements, splitErr := statementsOf(e.dialect, e.desired)
	for _, statement := range statements {
		created, ok := createdBy(statement.Text)
		if !ok || existing[created.key()] {
			continue
		}
		up = append(up, "\n"+strings.Join(statement.Comments, "")+statement.Text)
		down = append(down, created.drop(e.dialect))
		if externalContent.MatchString(statement.Text) {
			up = append(up, fmt.Sprintf("INSERT INTO %[1]s (%[1]s) VALUES ('rebuild');", created.name))
		}
	}
	slices.Reverse(down)
	next := ports.Migration{Version: ports.SchemaVersion(len(e.history) + 1), Name: name, Up: script(up), Down: script(down)}
	return next, errors.Join(existingErr, splitErr)
}

// An FTS5 index over another table must take in the rows that are there.
var externalContent = regexp.MustCompile(`(?is)^CREATE\s+VIRTUAL\b.*\bfts5\s*\(.*\bcontent\s*=\s*['"]?\w`)

// existingObjects returns all that the migrations create, since none drops anything.
func (e edit) existingObjects() (map[string]bool, error) {
	existing := map[string]bool{}
	for _, m := range e.history {
		statements, err := statementsOf(e.dialect, m.Up)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.upFile(m), err)
		}
		for _, statement := range statements {
			if created, ok := createdBy(statement.Text); ok {
				existing[created.key()] = true
			}
		}
	}
	return existing, nil
}

func script(statements []string) string {
	if len(statements) == 0 {
		return "-- Only the other dialect changes in this version.\n"
	}
	return strings.TrimSpace(strings.Join(statements, "\n")) + "\n"
}
