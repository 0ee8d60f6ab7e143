package patroni

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tarnmem/tarn/test/patronitest"
)

// loseStandbys leaves their etcd running, so that the leader keeps its lease.
// The spare goes first: were it chosen and then lost, its name would stay in the list.
func (s *scene) loseStandbys() {
	for _, n := range []*patronitest.Node{s.Spare, s.Synchronous} {
		must(s.T, n.Kill(patronitest.Patroni, patronitest.Postgres))
	}
}

func (s *scene) regainStandbys() {
	for _, n := range s.Others(s.Leader) {
		must(s.T, n.Start(patronitest.Patroni))
	}
}

func TestAllStandbysGoneThenBack(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.loseStandbys()
	s.refusesWrites(s.relays...)
	s.awaitReadiness(`"status":"degraded"`)
	s.awaitFindings("fail too_few_standbys")
	s.regainStandbys()
	s.recovered()
	s.awaitReadiness(`"status":"ok"`)
}

// With no standby to name, Patroni before version 4 lets anything confirm a commit.
func TestOnlyAWALReceiverIsLeft(t *testing.T) {
	slow(t)
	s := newScene(t)
	must(t, s.Leader.Spawn(filepath.Join(s.Bin, "pg_receivewal"), "--synchronous", "--directory", t.TempDir(), "--dbname", s.Leader.ReplicationURL()))
	s.loseStandbys()
	s.awaitFindings("fail too_few_standbys", "warn any_standby")
	s.refusesWrites(s.relays...)

	must(t, s.Leader.Kill(patronitest.Postgres, "pg_receivewal"))
	s.regainStandbys()
	s.recovered()
}

// A cancelled wait shows a commit that no standby has, and that the failover loses.
func TestCancelledWaitRetryThenFailover(t *testing.T) {
	slow(t)
	s := newScene(t)
	must(t, s.Leader.FreezeSenders())
	refused, cancelled := make(chan struct{}), 0
	go func() {
		defer close(refused)
		s.refusesWrites(s.relays...)
	}()
	s.await(func() error {
		var now int
		err := s.sql(s.Leader.SuperuserURL(), "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = 'near'", &now)
		cancelled += now
		select {
		case <-refused:
			return errors.Join(err, unless(cancelled > 0, "no commit has waited"))
		default:
			return errors.New("the device is still trying")
		}
	})
	must(t, s.Leader.Kill(patronitest.Postgres))
	s.awaitFailover()
	s.recovered()
}

// Someone starts the old primary by hand, and a copy of it follows. The pair
// confirms commits on a timeline that lacks acknowledged records.
func TestOldPrimaryRevivedWithAStandby(t *testing.T) {
	slow(t)
	s := newScene(t)
	old, current := s.Leader, s.Others(s.Leader)
	must(t, old.Kill(patronitest.Patroni, patronitest.Postgres))
	s.awaitFailover()

	for _, port := range []string{"5432", "5433"} {
		data := filepath.Join(t.TempDir(), "data")
		must(t, exec.Command("cp", "-a", old.DataDir(), data).Run())
		must(t, os.Remove(filepath.Join(data, "postmaster.pid")))
		args := []string{"-D", data, "-p", port, "-c", "hba_file=" + filepath.Join(data, "pg_hba.conf")}
		if port == "5433" {
			must(t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600))
			args = append(args, "-c", fmt.Sprintf("primary_conninfo=%s&application_name=%s", old.ReplicationURL(), s.Synchronous.Name))
		}
		must(t, old.Spawn(filepath.Join(s.Bin, "postgres"), args...))
	}
	s.await(func() error { return s.sql(old.SuperuserURL(), "CREATE TABLE IF NOT EXISTS public.confirmed ()") })
	s.awaitProgress()
	s.awaitFindings("fail several_primaries")

	// Now it is the only server that answers, even to a process that is new.
	for _, n := range current {
		must(t, n.Freeze(patronitest.Patroni, patronitest.Postgres))
	}
	s.awaitReadiness("old_timeline")
	s.refusesWrites(s.relays...)
	var refusal struct{ Error struct{ Code string } }
	if err := s.try(&refusal, "grant", "issue"); refusal.Error.Code != "old_timeline" {
		t.Errorf("a new process writes on the old timeline: %v", err)
	}

	must(t, old.Kill(patronitest.Postgres))
	for _, n := range current {
		must(t, n.Thaw())
	}
	must(t, old.Start(patronitest.Patroni))
	s.recovered()
}
