package ports

import "context"

// Role is one group of tables, with a migration history of its own.
type Role string

// The roles. An instance has local; a relay has the other three.
const (
	RoleLocal   Role = "local"
	RoleControl Role = "control"
	RolePool    Role = "pool"
	RoleReplay  Role = "replay"
)

// Dialect names a storage engine, and its folders under schema/ and sql/.
type Dialect string

// The engines.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
)

// OpenOptions say how to open a database.
type OpenOptions struct {
	DatabaseConfig
	// Plaintext marks a database that holds readable memories: a connection
	// that leaves the machine must verify its server.
	Plaintext bool
	// Guard, if set, may refuse the writes to a database that can fail over.
	Guard WriteGuard
	Use   FileUse
}

// A Driver opens the databases of one engine.
type Driver interface {
	// Schemes lists the URL schemes that select this driver.
	Schemes() []string
	// Open checks the options. It connects, and creates files, only when a
	// store is first used.
	Open(ctx context.Context, options OpenOptions) (Database, error)
}

// A Database hands out its stores. A store works once its role is migrated.
//
// Where commits wait for a standby, a store's answer, even a refusal, rests only
// on what the standby has. The callback of a view sees nothing else; that of an
// update may, so its findings count only once the update has returned.
type Database interface {
	Dialect() Dialect
	Local() LocalStore
	Schema() SchemaStore
	Control() ControlStore
	Pools() PoolStore
	Replay() ReplayStore
	Batches() BatchStore
	Signals() Signals
	Copier() CopyStore
	Scrubber() Scrubber
	// Health answers within seconds, needs no table, and changes no row.
	Health(ctx context.Context) Health
	// Connections never blocks, and asks the database nothing.
	Connections() Connections
	// Footprint waits for no writer, and asks no server.
	Footprint(ctx context.Context) (Footprint, error)
	Close() error
}

// An Opener opens a database with the driver that its URL selects.
type Opener func(ctx context.Context, options OpenOptions) (Database, error)
