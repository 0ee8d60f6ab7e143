package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// ErrDrift reports a live schema that is not what its version says.
var ErrDrift = ports.NewError(ports.Conflict, "schema_drift", "", "undo these changes by hand, or restore a backup")

// Discrepancy says how a live object differs.
type Discrepancy string

// The discrepancies.
const (
	Missing    Discrepancy = "missing"
	Unexpected Discrepancy = "unexpected"
	Changed    Discrepancy = "changed"
)

// A Difference is one object in which a live schema departs from its version.
type Difference struct {
	Problem  Discrepancy `json:"problem"`
	Kind     string      `json:"kind"` // table, column, constraint, index, trigger or routine
	Table    string      `json:"table,omitempty"`
	Name     string      `json:"name"`
	Expected string      `json:"expected,omitempty"`
	Found    string      `json:"found,omitempty"`
}

// Verify compares the live schema with the catalogs of the versions that its
// ledger records, and changes nothing. Where a newer binary has migrated, what
// it may have added is no difference.
func (m Migrator) Verify(ctx context.Context) ([]Difference, error) {
	ledger, err := m.Database.Schema().Ledger(ctx)
	if err != nil {
		return nil, err
	}
	if foreign := m.foreignness(ledger); foreign != nil {
		return nil, foreign
	}
	// A shard keeps the tables of a role that it has given up.
	standings, err := m.assess(ledger, rolesOf(ledger))
	if err != nil {
		return nil, err
	}
	expected, ahead := objects{}, false
	for _, s := range standings {
		if s.State == Foreign {
			return nil, s.refusal
		}
		version := min(s.Version, s.Latest)
		var catalog ports.Catalog
		if err := json.Unmarshal(s.history[version-1].Catalog, &catalog); err != nil {
			return nil, fmt.Errorf("this build has no catalog of %s version %d: %w", s.Role, version, err)
		}
		maps.Copy(expected, objectsOf(catalog))
		ahead = ahead || s.Version > s.Latest
	}
	live, err := m.Database.Schema().Catalog(ctx)
	if err != nil {
		return nil, err
	}
	differences := compare(expected, objectsOf(live))
	return slices.DeleteFunc(differences, func(d Difference) bool { return ahead && d.Problem == Unexpected }), nil
}

// objects is a catalog laid flat, with each object's definition.
type objects map[object]string

type object struct{ table, kind, name string }

func tableObject(name string) object { return object{name, "table", name} }

func objectsOf(catalog ports.Catalog) objects {
	all := objects{}
	add := func(table, kind string, definitions []ports.Definition) {
		for _, definition := range definitions {
			all[object{table, kind, definition.Name}] = definition.SQL
		}
	}
	for _, table := range catalog.Tables {
		all[tableObject(table.Name)] = strings.TrimSpace(string(table.Kind) + " " + table.Options)
		for _, column := range table.Columns {
			all[object{table.Name, "column", column.Name}] = describe(column)
		}
		for _, constraint := range table.Constraints {
			all[object{table.Name, "constraint", constraint}] = ""
		}
		add(table.Name, "index", table.Indexes)
		add(table.Name, "trigger", table.Triggers)
	}
	add("", "routine", catalog.Routines)
	return all
}

func describe(column ports.Column) string {
	words := []string{column.Type}
	if column.NotNull {
		words = append(words, "NOT NULL")
	}
	for _, clause := range [][2]string{{"DEFAULT", column.Default}, {"GENERATED", column.Generated}, {"COLLATE", column.Collation}} {
		if clause[1] != "" {
			words = append(words, clause[:]...)
		}
	}
	return strings.Join(words, " ")
}

// compare names a table that only one side has once, without its parts.
func compare(expected, found objects) (differences []Difference) {
	either := maps.Clone(expected)
	maps.Copy(either, found)
	for _, o := range slices.SortedFunc(maps.Keys(either), byPlace) {
		table := tableObject(o.table)
		if o != table && expected.has(table) != found.has(table) {
			continue
		}
		difference := Difference{Kind: o.kind, Table: o.table, Name: o.name, Expected: expected[o], Found: found[o]}
		switch {
		case !found.has(o):
			difference.Problem = Missing
		case !expected.has(o):
			difference.Problem = Unexpected
		case expected[o] != found[o]:
			difference.Problem = Changed
		default:
			continue
		}
		differences = append(differences, difference)
	}
	return differences
}

func (all objects) has(o object) bool {
	_, ok := all[o]
	return ok
}

func byPlace(a, b object) int {
	return slices.Compare([]string{a.table, a.kind, a.name}, []string{b.table, b.kind, b.name})
}
