package ports

import (
	"context"
	"net/netip"
)

// A ServerInspector looks at each server that a database's URL lists. It changes
// nothing, and needs no privilege.
type ServerInspector interface {
	// InspectServers returns one entry a host, in the URL's order, and none for
	// an engine that has no servers. A host that fails has only Err beside its address.
	InspectServers(ctx context.Context, url DatabaseURL) ([]ServerFacts, error)
}

// ServerFacts are what one server says of itself.
type ServerFacts struct {
	Host string // a name, an IP address or a socket's folder
	Port uint16
	Err  error

	SystemID string
	Primary  bool
	Timeline int64 // known only on a primary
	// SharedSessions means that a pooler lends one session to several clients.
	SharedSessions bool
	Fsync          bool
	FullPageWrites bool
	StandbyNames   string // synchronous_standby_names
	Slots          []ReplicationSlot
}

// A ReplicationSlot keeps WAL for one standby.
type ReplicationSlot struct {
	Name     string `json:"name"`
	Active   bool   `json:"active"`
	LagBytes int64  `json:"lag_bytes"`
}

// PatroniAPI reads Patroni's REST API. It changes nothing.
type PatroniAPI interface {
	// Agent asks the agent at a base URL.
	Agent(ctx context.Context, address string) (PatroniAgent, error)
}

// PatroniAgent is one agent's account of itself and of its cluster.
type PatroniAgent struct {
	Version  string
	SystemID string
	Members  []PatroniMember
	Settings PatroniSettings
}

// PatroniMember is one node of a cluster.
type PatroniMember struct {
	Name, Host          string
	Port                uint16
	Leader, Synchronous bool
	// The member's tags may keep it from either part.
	NeverLeader, NeverSynchronous bool
}

// PatroniSettings is a cluster's dynamic configuration, with Patroni's defaults
// where it names no value.
type PatroniSettings struct {
	TTL, LoopWait, RetryTimeout int64 // seconds
	Synchronous, Strict, Paused bool
	SynchronousNodes            int64
	MaximumLagBytes             int64
}

// EtcdAPI names a section of Patroni's configuration file.
type EtcdAPI string

// Patroni's two ways of talking to etcd.
const (
	EtcdV2 EtcdAPI = "etcd"
	EtcdV3 EtcdAPI = "etcd3"
)

// PatroniFile is what only an agent's own configuration file tells.
type PatroniFile struct {
	EtcdAPI EtcdAPI // empty for a store other than etcd
}

// ClusterPlan describes a cluster that is yet to be started. Every node runs
// etcd, Patroni and PostgreSQL, on the same ports.
type ClusterPlan struct {
	Name    string
	Nodes   []ClusterNode
	BinDir  string // PostgreSQL's programs, on every node
	DataDir string
	EtcdAPI EtcdAPI

	PostgresPort, PatroniPort, EtcdPort, EtcdPeerPort uint16
}

// ClusterNode is one machine of a [ClusterPlan].
type ClusterNode struct {
	Name    string
	Address netip.Addr
}

// PatroniFiles reads and writes the configuration files of Patroni and etcd.
type PatroniFiles interface {
	// Write fills a new folder with each node's files, under new passwords, and
	// with a config.json for tarn. It returns the database's URL. It writes all
	// or nothing, and never replaces a file.
	Write(dir string, plan ClusterPlan) (DatabaseURL, error)
	Read(path string) (PatroniFile, error)
}
