package ports

import "context"

// Replication says what a database with several hosts must promise.
type Replication string

// Sync, the default, needs a synchronous standby. Async accepts that a failover
// loses acknowledged writes.
const (
	ReplicationSync  Replication = "sync"
	ReplicationAsync Replication = "async"
)

// Host is the address of one server, as a database's URL gives it.
type Host string

// Lineage places a server in a cluster's history. Each promotion starts a
// higher timeline; a cluster that is made anew is another system.
type Lineage struct {
	System   string `json:"system"`
	Timeline uint32 `json:"timeline"`
}

// ServerState is what a transaction found of the primary that it runs on.
type ServerState struct {
	Lineage
	Hosts       []Host // all that the URL names
	Primary     Host
	Rival       Host // another writable server that is not on an older timeline, if any
	Synchronous bool // commits wait for a standby
	Impostor    bool // and a receiver that can never be promoted passes for one
}

// A WriteGuard decides whether a server may be written to. A driver asks in
// every write transaction, from many goroutines, so an answer must be cheap.
type WriteGuard interface {
	Admit(ServerState) error
}

// A LineageStore remembers what was last seen behind each host. It lies outside
// every database, where no rewind reaches it.
type LineageStore interface {
	Load() (map[Host]Lineage, error)
	// Update durably stores what change leaves in the map, unless it fails. The
	// updates of all processes run one at a time.
	Update(change func(map[Host]Lineage) error) error
}

// ErrLineageFile is the failure of a [LineageStore].
var ErrLineageFile = NewError(Unavailable, "lineage_file", "the timelines seen before cannot be read or stored",
	"check its folder's owner, permissions and free space")

// Health says whether a database would acknowledge a write now.
type Health struct {
	Problem error        // nil if it would
	Server  *ServerState // nil without a primary, and on an engine that has none
}

// ErrNoStandby fails a read that cannot be shown to be replicated.
var ErrNoStandby = NewError(Unavailable, "no_standby", "no synchronous standby confirms commits",
	"start or reconnect a standby that synchronous_standby_names lists; commits then resume by themselves")

type diagnosisKey struct{}

// Diagnosing marks reads that only tell an operator what is wrong. They do not
// wait for a standby, so nothing may be done on the strength of them.
func Diagnosing(ctx context.Context) context.Context {
	return context.WithValue(ctx, diagnosisKey{}, true)
}

// IsDiagnosing reports whether ctx came from [Diagnosing].
func IsDiagnosing(ctx context.Context) bool { return ctx.Value(diagnosisKey{}) != nil }
