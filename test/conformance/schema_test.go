package conformance

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/testdb"
)

// TestEveryMigrationKeepsEveryRow takes each migration up, down and up again.
// One that widens every table stands for the next release's.
func TestEveryMigrationKeepsEveryRow(t *testing.T) {
	for _, role := range []ports.Role{ports.RoleLocal, ports.RoleControl, ports.RolePool, ports.RoleReplay} {
		t.Run(string(role), func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
				history, err := schema.History(engine.Dialect, role)
				if err != nil {
					t.Fatal(err)
				}
				url := engine.URL(t)
				trial := migrationTrial{t, role, testdb.OpenURL(t, url), testdb.Raw(t, url)}
				trial.migrate(history[:1], migrate.Migrator.Ready)
				trial.matches(history[0])
				for version := 2; version <= len(history); version++ {
					trial.upDownUp(history[:version])
					trial.matches(history[version-1])
				}
				trial.upDownUp(append(history, widening(trial.catalog(), len(history)+1)))
			})
		})
	}
}

func widening(catalog ports.Catalog, version int) ports.Migration {
	next := ports.Migration{Version: ports.SchemaVersion(version), Name: "widen"}
	for _, table := range plainTables(catalog) {
		next.Up += "ALTER TABLE " + table.Name + " ADD COLUMN widened bigint NOT NULL DEFAULT 0;"
		next.Down += "ALTER TABLE " + table.Name + " DROP COLUMN widened;"
	}
	return next
}

func plainTables(catalog ports.Catalog) []ports.Table {
	return slices.DeleteFunc(slices.Clone(catalog.Tables), func(table ports.Table) bool { return table.Kind != ports.PlainTable })
}

type migrationTrial struct {
	t    *testing.T
	role ports.Role
	db   ports.Database
	raw  *sql.DB
}

func (m migrationTrial) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m migrationTrial) migrate(history []ports.Migration, act func(migrate.Migrator, context.Context) error) {
	m.t.Helper()
	m.check(act(migrate.Migrator{
		Roles: []ports.Role{m.role}, Policy: migrate.Automatic, Database: m.db,
		Histories: func(ports.Dialect, ports.Role) ([]ports.Migration, error) { return history, nil },
	}, m.t.Context()))
}

func (m migrationTrial) catalog() ports.Catalog {
	catalog, err := m.db.Schema().Catalog(m.t.Context())
	m.check(err)
	return catalog
}

// matches compares the live catalog with the one that `migrate verify` expects.
func (m migrationTrial) matches(migration ports.Migration) {
	var recorded ports.Catalog
	m.check(json.Unmarshal(migration.Catalog, &recorded))
	m.hasCatalog(recorded, fmt.Sprint("at version ", migration.Version))
}

func (m migrationTrial) hasCatalog(want ports.Catalog, when string) {
	if got := m.catalog(); fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Fatalf("%s, the catalog is\n%+v\nwant\n%+v", when, got, want)
	}
}

func (m migrationTrial) upDownUp(history []ports.Migration) {
	before := m.catalog()
	m.fill(before)
	rows := m.rows(before)
	unchanged := func(stage string) {
		if got := m.rows(before); !slices.Equal(got, rows) {
			m.t.Fatalf("%s version %d, the rows are\n%q\nand were\n%q", stage, len(history), got, rows)
		}
	}
	m.migrate(history, migrate.Migrator.Ready)
	unchanged("up to")
	after := m.catalog()
	m.fill(after)
	rows = m.rows(before) // the triggers of new tables may have written to old ones

	m.migrate(history, func(migrator migrate.Migrator, ctx context.Context) error {
		_, err := migrator.Down(ctx, m.role, 1)
		return err
	})
	unchanged("down from")
	m.hasCatalog(before, fmt.Sprint("down from version ", len(history)))
	m.migrate(history, migrate.Migrator.Ready)
	unchanged("up again to")
	m.hasCatalog(after, fmt.Sprint("up again to version ", len(history)))
}

// fill puts a row in each empty table. One whose parent is still empty waits
// for another pass.
func (m migrationTrial) fill(catalog ports.Catalog) {
	for waiting := plainTables(catalog); len(waiting) > 0; {
		var failures []error
		waited := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(table ports.Table) bool {
			err := m.fillTable(table)
			failures = append(failures, err)
			return err == nil
		})
		if len(waiting) == waited {
			m.t.Fatal(errors.Join(failures...))
		}
	}
}

func (m migrationTrial) fillTable(table ports.Table) error {
	var count int
	if m.check(m.raw.QueryRow("SELECT count(*) FROM " + table.Name).Scan(&count)); count > 0 {
		return nil
	}
	var names, marks []string
	var values []any
	for i, column := range table.Columns {
		if column.Generated != "" {
			continue
		}
		value, err := m.sample(table, column, i)
		if err != nil {
			return err
		}
		names, values = append(names, `"`+column.Name+`"`), append(values, value)
		marks = append(marks, fmt.Sprintf("$%d", len(values)))
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table.Name, strings.Join(names, ", "), strings.Join(marks, ", "))
	if _, err := m.raw.Exec(insert, values...); err != nil {
		return fmt.Errorf("%s: %w", insert, err)
	}
	return nil
}

var (
	foreignKey    = regexp.MustCompile(`^FOREIGN KEY \((.*?)\) REFERENCES (\w+)\((.*?)\)`)
	allowedByName = `^CHECK .*\b%s (?:=|>=|<=|in) [^'\d]*?(?:'([^']*)'|(\d+))`
)

// sample returns a value that the column's constraints allow, and that differs
// from its neighbours' where they leave a choice.
func (m migrationTrial) sample(table ports.Table, column ports.Column, place int) (value any, err error) {
	allowed := regexp.MustCompile(fmt.Sprintf(allowedByName, column.Name))
	for _, constraint := range table.Constraints {
		if key := foreignKey.FindStringSubmatch(constraint); key != nil {
			if i := slices.Index(strings.Split(key[1], ", "), column.Name); i >= 0 {
				err = m.raw.QueryRow("SELECT " + strings.Split(key[3], ", ")[i] + " FROM " + key[2]).Scan(&value)
				return value, err
			}
		} else if literal := allowed.FindStringSubmatch(constraint); literal != nil {
			return literal[1] + literal[2], nil
		}
	}
	switch strings.ToLower(column.Type) {
	case "bytea", "blob":
		return []byte("\x00\xff" + column.Name), nil
	case "bigint", "integer", "double precision", "real":
		return 1<<30 + place, nil
	case "boolean":
		return true, nil
	}
	return column.Name, nil
}

// rows returns every row, in the catalog's columns.
func (m migrationTrial) rows(catalog ports.Catalog) (all []string) {
	for _, table := range plainTables(catalog) {
		all = append(all, m.tableRows(table)...)
	}
	slices.Sort(all)
	return all
}

func (m migrationTrial) tableRows(table ports.Table) (all []string) {
	names, cells, targets := make([]string, len(table.Columns)), make([]any, len(table.Columns)), make([]any, len(table.Columns))
	for i, column := range table.Columns {
		names[i], targets[i] = `"`+column.Name+`"`, &cells[i]
	}
	rows, err := m.raw.Query("SELECT " + strings.Join(names, ", ") + " FROM " + table.Name)
	m.check(err)
	defer rows.Close()
	for rows.Next() {
		m.check(rows.Scan(targets...))
		all = append(all, fmt.Sprintf("%s %#v", table.Name, cells))
	}
	if m.check(rows.Err()); len(all) == 0 {
		m.t.Fatalf("%s has no rows", table.Name)
	}
	return all
}
