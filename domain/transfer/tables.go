package transfer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// class says what a table's rows belong to, which decides where they go.
type class int

const (
	ofInstance class = iota
	ofRelay          // whatever its layout
	ofPool           // the one that each row's key begins with
	ofBucket
	// ofLayout describes one set of databases. Only a copy of control alone keeps
	// it; any other copy of a relay builds it anew.
	ofLayout
	ofProcess // never copied
)

const (
	poolsTable   = "pools"
	routesTable  = "pool_routes"
	bucketsTable = "buckets"
)

// declared lists every table, each after those that it refers to. Search indexes
// are not among them: an engine builds its own from search_entries.
var declared = []struct {
	class  class
	tables []string
}{
	{ofInstance, []string{
		"conversations", "events", "event_sources", "extractions", "memory_origins", "model_calls",
		"memories", "memory_copies", "memory_marks", "memory_receipts",
		"replicas", "replica_entries", "replica_peers", "replica_records", "replica_outbox", "replica_invites", "replica_tombstones",
		"project_links", "project_namings", "recall_showings", "recall_comparison", "recall_trials",
		"search_version", "search_entries", "search_threads", "search_counts",
	}},
	{ofRelay, []string{"grants"}},
	{ofLayout, []string{
		"relay", "shards", routesTable, "bucket_routes", "provisions", "moves", "jobs", "backups",
		"pool_statistics", "shard_statistics", "traffic", "sign_ins", "pool_stamp", "replay_stamp", bucketsTable,
	}},
	{ofPool, []string{poolsTable, "chain_entries", "devices", "offers", "records"}},
	{ofBucket, []string{"nonces"}},
	{ofProcess, []string{"nodes"}},
}

// table is a declared table as one schema version has it.
type table struct {
	ports.Shape
	role  ports.Role
	class class
}

// cell returns a row's value in one column.
func (t *table) cell(row ports.Row, column string) *ports.Cell {
	return &row[slices.Index(t.Columns, column)]
}

type tables []*table

func (all tables) named(name string) *table {
	return all[slices.IndexFunc(all, func(t *table) bool { return t.Table == name })]
}

func (all tables) where(keep func(*table) bool) tables {
	return slices.DeleteFunc(slices.Clone(all), func(t *table) bool { return !keep(t) })
}

func (all tables) of(classes ...class) tables {
	return all.where(func(t *table) bool { return slices.Contains(classes, t.class) })
}

// versions holds the schema version of each role of a database.
type versions map[ports.Role]ports.SchemaVersion

// tablesAt describes the tables of these versions, in the declared order. It
// reads SQLite's catalogs for either engine, so that hashes agree.
func tablesAt(histories ports.Histories, at versions) (all tables, _ error) {
	found := map[string]*table{}
	for role, version := range at {
		history, err := histories(ports.SQLite, role)
		if err != nil {
			return nil, err
		}
		var catalog ports.Catalog
		if err := json.Unmarshal(history[version-1].Catalog, &catalog); err != nil {
			return nil, err
		}
		for _, described := range catalog.Tables {
			if described.Kind != ports.PlainTable {
				continue
			}
			shape, err := shapeOf(described)
			if err != nil {
				return nil, err
			}
			found[described.Name] = &table{Shape: shape, role: role}
		}
	}
	for _, group := range declared {
		for _, name := range group.tables {
			if t := found[name]; t != nil {
				t.class, all = group.class, append(all, t)
				delete(found, name)
			}
		}
	}
	for name := range found {
		return nil, fmt.Errorf("table %s is not declared in domain/transfer/tables.go", name)
	}
	return all, nil
}

var cellTypes = map[string]ports.CellType{"INTEGER": ports.NumberCell, "BOOLEAN": ports.FlagCell, "TEXT": ports.TextCell, "BLOB": ports.BytesCell}

func shapeOf(described ports.Table) (ports.Shape, error) {
	shape := ports.Shape{Table: described.Name}
	for _, column := range described.Columns {
		shape.Columns, shape.Types = append(shape.Columns, column.Name), append(shape.Types, cellTypes[column.Type])
	}
	for _, constraint := range described.Constraints {
		if columns, ok := strings.CutPrefix(constraint, "PRIMARY KEY ("); ok {
			shape.Key = strings.Split(strings.TrimSuffix(columns, ")"), ", ")
		}
	}
	if shape.Key == nil || slices.Contains(shape.Types, "") {
		return shape, fmt.Errorf("table %s needs a primary key, and only integer, boolean, text and blob columns", shape.Table)
	}
	return shape, nil
}
