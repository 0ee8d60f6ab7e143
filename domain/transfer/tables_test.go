package transfer

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/testdb"
)

var allRoles = []ports.Role{ports.RoleLocal, ports.RoleControl, ports.RolePool, ports.RoleReplay}

func latest(t testing.TB, roles ...ports.Role) versions {
	at := versions{}
	for _, role := range roles {
		history, err := schema.History(ports.SQLite, role)
		if err != nil {
			t.Fatal(err)
		}
		at[role] = ports.SchemaVersion(len(history))
	}
	return at
}

// Shapes is for the tests outside the package.
func Shapes(t testing.TB, role ports.Role) []*ports.Shape {
	all, err := tablesAt(schema.History, latest(t, role))
	if err != nil {
		t.Fatal(err)
	}
	return ports.Map(all, func(t *table) *ports.Shape { return &t.Shape })
}

func TestEveryTableIsDeclaredOnce(t *testing.T) {
	var names []string
	for _, group := range declared {
		names = append(names, group.tables...)
	}
	slices.Sort(names)
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		var live []string
		for _, roles := range [][]ports.Role{allRoles[:1], allRoles[1:]} {
			catalog, err := engine.Open(t, roles...).Schema().Catalog(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, table := range catalog.Tables {
				if table.Kind == ports.PlainTable {
					live = append(live, table.Name)
				}
			}
		}
		if slices.Sort(live); !slices.Equal(live, names) {
			t.Errorf("declare each table in tables.go, and no other:\nthe schema has %v\ndeclared are   %v", live, names)
		}
	})
}

func TestClassesFitTheirTables(t *testing.T) {
	all, err := tablesAt(schema.History, latest(t, allRoles...))
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range all {
		fits := map[class]bool{
			ofInstance: table.role == ports.RoleLocal,
			ofRelay:    table.role == ports.RoleControl,
			ofPool:     table.role == ports.RolePool && (table.Key[0] == "pool" || table == all.of(ofPool)[0] && table.Table == poolsTable),
			ofBucket:   table.role == ports.RoleReplay && slices.Contains(table.Columns, "bucket"),
			ofLayout:   table.role != ports.RoleLocal && (table.role != ports.RolePool || !slices.Contains(table.Columns, "pool")),
			ofProcess:  table.role == ports.RoleControl,
		}
		if !fits[table.class] {
			t.Errorf("table %s of role %s is in the wrong class", table.Table, table.role)
		}
	}
}

func TestUndeclaredTableStopsEveryCopy(t *testing.T) {
	renamed := func(dialect ports.Dialect, role ports.Role) ([]ports.Migration, error) {
		history, err := schema.History(dialect, role)
		last := &history[len(history)-1]
		last.Catalog = bytes.ReplaceAll(last.Catalog, []byte(`"offers"`), []byte(`"novelties"`))
		return history, err
	}
	if _, err := tablesAt(renamed, latest(t, ports.RolePool)); err == nil || !strings.Contains(err.Error(), "novelties") {
		t.Errorf("got %v", err)
	}
}

func TestTallyTellsRowsApart(t *testing.T) {
	rows := []ports.Row{
		{{Null: true}, {}}, {{}, {Null: true}}, {{}, {}}, {{Number: 1}, {}}, {{}, {Number: 1}},
		{{Bytes: []byte("ab")}, {}}, {{Bytes: []byte("a")}, {Bytes: []byte("b")}}, {{Bytes: []byte{1}}, {}},
	}
	var h hasher
	seen := map[tally]bool{}
	for _, row := range rows {
		seen[h.tally(row)] = true
	}
	if len(seen) != len(rows) {
		t.Errorf("%d rows have %d tallies", len(rows), len(seen))
	}
}
