package ports

import "context"

// SchemaVersion numbers a role's migrations from 1, the baseline.
type SchemaVersion int64

// A Migration takes one role's tables from the version before to its own.
type Migration struct {
	Version  SchemaVersion
	Name     string
	Checksum string // covers this migration and all before it
	Up       string
	Down     string // empty for the baseline
	Catalog  []byte // the role's [Catalog] at this version, as JSON
}

// Histories returns a role's migrations, oldest first and without gaps.
type Histories func(Dialect, Role) ([]Migration, error)

// A LedgerEntry records that a migration was applied.
type LedgerEntry struct {
	Role     Role
	Version  SchemaVersion
	Name     string
	Checksum string
	// Dirty marks a migration that was left half done outside tarn, whose own
	// migrations are atomic.
	Dirty bool
}

// A Ledger is what a database says of its own schema.
type Ledger struct {
	Entries []LedgerEntry // by role, then version
	// Occupied is set when there are tables although there are no entries.
	Occupied bool
}

// A SchemaStore inspects and changes a database's tables.
type SchemaStore interface {
	// Ledger takes no lock, creates and changes nothing, and is one query on a
	// database that has entries.
	Ledger(ctx context.Context) (Ledger, error)
	// Catalog describes the live schema, without the ledger's own table. It
	// creates and changes nothing.
	Catalog(ctx context.Context) (Catalog, error)
	// Migrate runs work in one transaction under the database's migration
	// lock, and commits if it returns nil. To let other transactions pass, it
	// may roll back and run work again. A long wait ends with [ErrBusy].
	Migrate(ctx context.Context, work func(SchemaTx) error) error
}

// SchemaTx is a transaction that holds the migration lock.
type SchemaTx interface {
	Ledger(ctx context.Context) (Ledger, error)
	// Exec runs a script of any number of statements.
	Exec(ctx context.Context, script string) error
	// SetLedger replaces the entries of role.
	SetLedger(ctx context.Context, role Role, entries []LedgerEntry) error
}

// A Catalog describes a schema. Every list but a table's columns is sorted,
// and no definition depends on the server's version or the schema's name.
type Catalog struct {
	Tables []Table `json:"tables"`
	// Routines are the functions and procedures.
	Routines []Definition `json:"routines,omitempty"`
}

// TableKind tells the tables that hold rows from those that derive them.
type TableKind string

// The kinds of table.
const (
	PlainTable   TableKind = "table"
	VirtualTable TableKind = "virtual"
	View         TableKind = "view"
)

// Table is one table of a [Catalog].
type Table struct {
	Name        string       `json:"name"`
	Kind        TableKind    `json:"kind"`
	Options     string       `json:"options,omitempty"`
	Columns     []Column     `json:"columns"`
	Constraints []string     `json:"constraints,omitempty"`
	Indexes     []Definition `json:"indexes,omitempty"`
	Triggers    []Definition `json:"triggers,omitempty"`
}

// Column is one column of a [Table].
type Column struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	NotNull   bool   `json:"not_null,omitempty"`
	Default   string `json:"default,omitempty"`
	Generated string `json:"generated,omitempty"` // how the engine computes it
	Collation string `json:"collation,omitempty"`
}

// Definition is a named part of a schema.
type Definition struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// A RelayOpener opens one of a relay's databases, ready for its roles. It
// initializes an empty database or role, and refuses pending migrations. The
// caller closes the database.
type RelayOpener func(ctx context.Context, shard ShardConfig) (Database, error)

// All lists the relay's databases, control first and with all three roles.
func (r RelayDatabases) All() []ShardConfig {
	control := ShardConfig{Name: ControlShard, Roles: []Role{RoleControl, RolePool, RoleReplay}, DatabaseConfig: r.Control}
	return append([]ShardConfig{control}, r.Shards...)
}
