package ports

import (
	"context"
	"strings"
	"time"
)

// JobKind selects the code that runs a job.
type JobKind string

// JobID is a job's kind and subject, so that no work is queued twice.
type JobID string

// NewJobID names the job of this kind for subject.
func NewJobID(kind JobKind, subject string) JobID { return JobID(string(kind) + "/" + subject) }

// Kind returns the job's kind.
func (id JobID) Kind() JobKind {
	kind, _, _ := strings.Cut(string(id), "/")
	return JobKind(kind)
}

// Subject returns what the job works on.
func (id JobID) Subject() string {
	_, subject, _ := strings.Cut(string(id), "/")
	return subject
}

// Job is work that is to be done at least once. Its row goes when it is done.
type Job struct {
	ID        JobID
	Node      NodeName // its owner, or "" if any relay may take it
	Pinned    bool     // no other node may take it
	Attempt   Attempt  // guards each write of its owner
	RunAt     time.Time
	ExpiresAt time.Time // zero for never
	Failures  int64
	Error     string // of the last failure
}

// JobQueue holds the jobs.
type JobQueue interface {
	Get(ctx context.Context, id JobID) (Job, error)
	// List returns all jobs, by their time to run.
	List(ctx context.Context) ([]Job, error)
	// Due returns the jobs whose time to run has come, by that time.
	Due(ctx context.Context, now time.Time) ([]Job, error)
	// After returns at most limit of the jobs that List puts after last.
	After(ctx context.Context, last Job, limit int64) ([]Job, error)
	Put(ctx context.Context, job Job) error
	Delete(ctx context.Context, id JobID) error
}

// NodeName names a relay process, or a command that runs a job.
type NodeName string

// ServerTerm changes whenever the control database's server restarts or fails over,
// which drops every node's lock.
type ServerTerm string

// Node is a process that has joined the relay's cluster.
type Node struct {
	Name     NodeName
	Relay    bool
	Leader   bool
	Term     ServerTerm // in which it last took its lock
	JoinedAt time.Time
	DiedAt   time.Time // when a watcher found it dead, or zero
}

// NodeTable holds the nodes.
type NodeTable interface {
	// List returns all nodes, by name.
	List(ctx context.Context) ([]Node, error)
	Put(ctx context.Context, node Node) error
	Delete(ctx context.Context, name NodeName) error
	// Alive reports whether some process holds the name's [Lease].
	Alive(ctx context.Context, name NodeName) (bool, error)
	Term(ctx context.Context) (ServerTerm, error)
}

// A Lease keeps a node alive for as long as its process and its connection last.
type Lease interface {
	// Beat tells the database that the node is there. After an error the lease
	// is lost.
	Beat(ctx context.Context) error
	Close() error
}

// PoolStatistics is what a relay's leader last counted of one pool.
type PoolStatistics struct {
	Pool    PoolID
	Label   string
	Records int64
	Devices int64
}

// RoutedPool is a pool's statistics, and where its route leads.
type RoutedPool struct {
	PoolStatistics
	Shard ShardName
}

// ShardStatistics sums up the pools of one shard, as of its last complete count.
type ShardStatistics struct {
	Records, Devices int64
	CountedAt        time.Time
}

// StatisticsTable holds the statistics, so that a listing needs no shard.
type StatisticsTable interface {
	Put(ctx context.Context, pools []PoolStatistics) error
	// Routed returns at most limit of the pools whose routes lead to shard, by
	// ID from after. One not yet counted has zeros.
	Routed(ctx context.Context, shard ShardName, after PoolID, limit int64) ([]PoolStatistics, error)
	// List is Routed for all shards at once.
	List(ctx context.Context, after PoolID, limit int64) ([]RoutedPool, error)
	PutShard(ctx context.Context, shard ShardName, sums ShardStatistics) error
	Shards(ctx context.Context) (map[ShardName]ShardStatistics, error)
}
