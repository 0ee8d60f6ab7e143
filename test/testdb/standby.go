package testdb

import (
	"context"
	"maps"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// StartStandby copies the server, and starts the copy as its streaming standby
// under this name.
func (s *Server) StartStandby(ctx context.Context, name string) (*Server, error) {
	settings := maps.Clone(s.settings)
	delete(settings, "port")
	settings["cluster_name"], settings["wal_retrieve_retry_interval"] = name, "50ms"
	return s.installation.start(ctx, settings, "pg_basebackup", "-d", s.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-manifest")
}

// Promote ends a standby's recovery, and waits until it takes writes.
func (s *Server) Promote(ctx context.Context) error {
	return administer(ctx, s.URL(), "SELECT pg_promote()")
}

// Host is the server's name in a URL's host parameter.
func (s *Server) Host() string { return s.dir }

// HostsURL reaches the database postgres on any of these hosts, which listen on
// Unix sockets.
func HostsURL(user string, hosts ...string) ports.DatabaseURL {
	return ports.NewDatabaseURL("postgres://" + user + "@/postgres?sslmode=disable&port=5432&host=" + strings.Join(hosts, ","))
}
