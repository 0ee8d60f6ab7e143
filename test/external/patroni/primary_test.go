package patroni

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/test/external"
	"github.com/tarnmem/tarn/test/patronitest"
)

func TestSwitchoverAndKill(t *testing.T) {
	external.System(t)
	t.Parallel()
	s := newScene(t)
	s.passesCheck()

	s.switchOver()
	s.awaitFailover()
	s.settle()

	must(t, s.Leader.Kill(patronitest.Postgres))
	s.awaitFailover()
	s.verify()
}

func slow(t *testing.T) {
	t.Helper()
	external.Campaign(t)
	t.Parallel()
}

// The agent dies too, so nobody gives up the lease.
func TestPrimarysMachineKilled(t *testing.T) {
	slow(t)
	s := newScene(t)
	must(t, s.Leader.Kill())
	s.awaitFailover()
	must(t, s.Leader.Start(patronitest.Etcd, patronitest.Patroni))
	s.recovered()
}

// The frozen host is the URL's first, and still completes TCP handshakes. Its
// agent stops in the middle of a loop, which on the etcd3 API of Patroni 3.0.2
// has it take the lease back when it thaws.
func TestPrimaryFrozen(t *testing.T) {
	slow(t)
	s := newScene(t)
	must(t, s.Leader.Freeze(patronitest.Postgres))
	time.Sleep(1500 * time.Millisecond)
	must(t, s.Leader.Freeze())
	s.awaitFailover()
	must(t, s.Leader.Thaw())
	s.recovered()
}

func TestPrimaryCutOff(t *testing.T) {
	slow(t)
	cluster := startCluster(t, true)
	s := newSceneOn(t, cluster, cluster.URL)
	must(t, s.Leader.CutOff())
	s.awaitFailover()
	must(t, s.Leader.Reconnect())
	s.recovered()
}

// The relays still reach the old primary, and its agent is not there to demote it.
func TestPrimaryCutOffFromItsPeersOnly(t *testing.T) {
	slow(t)
	cluster := startCluster(t, true)
	s := newSceneOn(t, cluster, cluster.URL)
	must(t, errors.Join(s.Leader.Freeze(patronitest.Patroni), s.Leader.CutOff(s.Others(s.Leader)...)))
	s.awaitFailover()
	must(t, errors.Join(s.Leader.Reconnect(), s.Leader.Thaw()))
	s.recovered()
}

func TestEtcdDown(t *testing.T) {
	slow(t)
	s := newScene(t)
	for _, n := range s.Nodes {
		must(t, n.Kill(patronitest.Etcd))
	}
	s.await(func() error { return unless(s.status().State == "down", "the primary has not stepped down") })
	s.refusesWrites(s.relays...)
	for _, n := range s.Nodes {
		must(t, n.Start(patronitest.Etcd))
	}
	s.recovered()
}

// The name is malformed, so that it fails without a name server.
func TestFirstHostDoesNotResolve(t *testing.T) {
	slow(t)
	cluster := startCluster(t, false)
	s := newSceneOn(t, cluster, strings.Replace(cluster.URL, "@", "@no..such.invalid:5432,", 1))
	s.switchOver()
	s.awaitFailover()
	s.recovered()
}
