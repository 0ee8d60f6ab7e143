package patroni

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/test/patronitest"
)

// behindPoolers puts a PgBouncer before each server, and returns the URL of those.
func behindPoolers(t *testing.T, cluster *patronitest.Cluster, mode string) string {
	first, _, _ := strings.Cut(cluster.URL, ",")
	direct, err := url.Parse(first)
	must(t, err)
	password, _ := direct.User.Password()
	pooled := strings.ReplaceAll(cluster.URL, ":5432", ":6432")
	for _, n := range cluster.Nodes {
		must(t, os.WriteFile(filepath.Join(n.Dir, "users.txt"), fmt.Appendf(nil, "%q %q\n", "tarn", password), 0o600))
		must(t, os.WriteFile(filepath.Join(n.Dir, "pgbouncer.ini"), fmt.Appendf(nil, `[databases]
* = host=%[1]s port=5432
[pgbouncer]
listen_addr = %[1]s
listen_port = 6432
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = %[2]s
default_pool_size = 80
max_client_conn = 400
server_login_retry = 1
`, n.Address, mode), 0o600))
		must(t, n.Spawn("pgbouncer", "pgbouncer.ini"))
	}
	o := operator{T: t}
	o.await(func() error { return o.sql(pooled, "SELECT") })
	return pooled
}

// A pooler keeps answering for a server that has stopped leading.
func TestSwitchoverBehindSessionPoolers(t *testing.T) {
	slow(t)
	cluster := startCluster(t, false)
	s := newSceneOn(t, cluster, behindPoolers(t, cluster, "session"))
	s.await(func() error {
		found := s.check("--patroni-config", s.Leader.PatroniFile())
		return unless(len(found) == 0, "ha check finds %q", found)
	})
	s.switchOver()
	s.awaitFailover()
	s.recovered()
}

func TestTransactionPoolerIsRefused(t *testing.T) {
	slow(t)
	cluster := startCluster(t, false)
	o := operator{t, t.TempDir()}
	o.configure(fmt.Sprintf(`{"control": {"url": %q}}`, behindPoolers(t, cluster, "transaction")))
	o.awaitFindings("fail transaction_pooler")
	if r := o.serve("pooled"); r.refusal != "transaction_pooler" {
		t.Errorf("behind a transaction pooler, the relay starts with %q", r.refusal)
	}
}
