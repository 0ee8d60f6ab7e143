package ports

import (
	"context"
	"time"
)

// ControlStore is the database that knows where everything of a relay is.
type ControlStore interface {
	// Update runs work in one transaction, which is durable once Update returns
	// nil. The updates of all of a relay's processes run one at a time.
	Update(ctx context.Context, work func(ControlTx) error) error
	// View runs work on one snapshot, in which writes fail.
	View(ctx context.Context, work func(ControlTx) error) error
	// Hold takes a node's lease, which ends with the process, or after it has
	// been silent for timeout. If the node is alive it returns [ErrBusy].
	Hold(ctx context.Context, node NodeName, timeout time.Duration) (Lease, error)
}

// ControlTx is one transaction on the control database. A method that reads one
// row returns [ErrNoRow] when there is none, and one that puts a row replaces it.
type ControlTx struct {
	Registry   Registry
	Routes     RouteTable
	Grants     GrantBook
	Provisions ProvisionLog
	Moves      MoveLog
	Jobs       JobQueue
	Nodes      NodeTable
	Statistics StatisticsTable
	Backups    BackupLog
	SignIns    SignInTable
	Traffic    TrafficLog
}

// UniqueID tells one relay, or one of its databases, from every other.
type UniqueID [16]byte

// RelayIdentity is fixed at a relay's first start.
type RelayIdentity struct {
	ID          UniqueID
	Incarnation Incarnation
}

// ShardState says what a shard does for one role.
type ShardState string

// The states of a shard's role.
const (
	ShardNone     ShardState = "none"
	ShardActive   ShardState = "active"
	ShardDraining ShardState = "draining" // serves what it has, and is given no more
)

// Shard is a registered database.
type Shard struct {
	Name   ShardName
	ID     UniqueID
	Pool   ShardState
	Replay ShardState
}

// State returns the shard's state for the pool or the replay role.
func (s Shard) State(role Role) ShardState {
	if role == RolePool {
		return s.Pool
	}
	return s.Replay
}

// SetState sets the shard's state for the pool or the replay role.
func (s *Shard) SetState(role Role, state ShardState) {
	if role == RolePool {
		s.Pool = state
	} else {
		s.Replay = state
	}
}

// Registry holds a relay's identity and its shards.
type Registry interface {
	Identity(ctx context.Context) (RelayIdentity, error)
	PutIdentity(ctx context.Context, identity RelayIdentity) error
	// Shards are sorted by name.
	Shards(ctx context.Context) ([]Shard, error)
	PutShard(ctx context.Context, shard Shard) error
	DeleteShard(ctx context.Context, name ShardName) error
}

// Route says which shard serves a pool or a bucket, and at which generation.
type Route struct {
	Shard      ShardName
	Generation Generation
}

// BucketRoute is one bucket's route.
type BucketRoute struct {
	Bucket Bucket
	Route
}

// RouteCount is how many routes point at one shard.
type RouteCount struct{ Pools, Buckets int64 }

// RouteTable holds the route of every pool and bucket.
type RouteTable interface {
	Pool(ctx context.Context, pool PoolID) (Route, error)
	PutPool(ctx context.Context, pool PoolID, route Route) error
	// Buckets returns the routes of a range, in order.
	Buckets(ctx context.Context, buckets BucketRange) ([]BucketRoute, error)
	PutBuckets(ctx context.Context, routes []BucketRoute) error
	Counts(ctx context.Context) (map[ShardName]RouteCount, error)
}

// Grant is the right to create a pool.
type Grant struct {
	Key       PublicKey
	Operator  bool // never used up, and never expires
	Label     string
	IssuedAt  time.Time
	ExpiresAt time.Time
	Revoked   bool
	Pool      *PoolID // the pool that used it
}

// GrantBook holds the grants.
type GrantBook interface {
	Get(ctx context.Context, key PublicKey) (Grant, error)
	// List returns all grants, the oldest first.
	List(ctx context.Context) ([]Grant, error)
	// Before returns at most limit of the grants that List puts before last, the
	// newest first.
	Before(ctx context.Context, last Grant, limit int64) ([]Grant, error)
	Put(ctx context.Context, grant Grant) error
}

// Provision is a pool that is reserved on a shard, and has no route yet.
type Provision struct {
	Pool    PoolID
	Shard   ShardName
	Genesis []byte
	Label   string
}

// ProvisionLog holds the unfinished creations.
type ProvisionLog interface {
	Get(ctx context.Context, pool PoolID) (Provision, error)
	List(ctx context.Context) ([]Provision, error)
	Put(ctx context.Context, provision Provision) error
	Delete(ctx context.Context, pool PoolID) error
}
