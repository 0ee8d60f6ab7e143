package patroni

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

const nodeTimeout = 10 * time.Second // the default

// A gate is a change to a pool's fence row on far, at which a mover is held.
type gate string

const (
	atCopy       gate = "NOT OLD.serving AND NOT NEW.serving"
	atActivation gate = "NOT OLD.serving AND NEW.serving"
)

// The trigger polls, since a wait for the lock would end at tarn's lock_timeout.
const gateTrigger = `
CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.05); END LOOP;
  RETURN NEW;
END $$;
CREATE TRIGGER gate BEFORE UPDATE OF serving ON pools FOR EACH ROW WHEN (%s) EXECUTE FUNCTION pass_gate();
SELECT pg_advisory_lock(1)`

// A heldMove is a `tarn move pool` to far, which waits at a gate.
type heldMove struct {
	*exec.Cmd
	id      int64
	attempt int
	node    string
	// open lets it pass, and the scene's own mover go on.
	open func()
}

func (s *scene) holdMove(at gate) heldMove {
	s.moving.Lock()
	resume := sync.OnceFunc(s.moving.Unlock)
	s.Cleanup(resume)
	s.await(func() error { return s.moveUnlessThere(s.roving.owner.Pool, far) }) // so that far has a row
	s.await(func() error { return s.moveUnlessThere(s.roving.owner.Pool, near) })
	s.awaitMoves()
	keeper, err := patronitest.Connect(s.Context(), s.databases[far])
	must(s.T, err)
	_, err = keeper.Exec(s.Context(), fmt.Sprintf(gateTrigger, at))
	must(s.T, err)

	m := heldMove{open: func() {
		must(s.T, keeper.Close(context.Background()))
		resume()
	}}
	const live = "SELECT m.id, m.attempt, j.node FROM moves m, jobs j WHERE m.live AND j.node LIKE '%command%'"
	s.await(func() error {
		if m.Cmd == nil {
			m.Cmd = s.command("move", "pool", s.roving.owner.Pool.String(), far)
			must(s.T, m.Start())
		}
		var held bool
		err := s.sql(s.databases[far], "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'", &held)
		if err = errors.Join(err, unless(held, "no mover is at the gate")); err == nil {
			return s.sql(s.databases["control"], live, &m.id, &m.attempt, &m.node)
		}
		return err
	})
	s.Cleanup(func() { _ = m.Wait() })
	return m
}

// awaitEnd returns how a move ended, and in which attempt.
func (s *scene) awaitEnd(m heldMove) (state ports.MoveState, attempt int) {
	s.await(func() error {
		return s.sql(s.databases["control"], fmt.Sprint("SELECT state, attempt FROM moves WHERE NOT live AND id = ", m.id), &state, &attempt)
	})
	return state, attempt
}

func (s *scene) awaitLog(words ...string) {
	s.Helper()
	s.await(func() error { return unless(s.logged(words...) > 0, "no relay has logged %q", words) })
}

func TestControlFailsOverBetweenFlipAndActivation(t *testing.T) {
	slow(t)
	s := newScene(t)
	m := s.holdMove(atActivation)
	if shard, err := s.shardOf(s.roving.owner.Pool); err != nil || shard != far {
		t.Fatalf("the route has not flipped: %q, %v", shard, err)
	}
	must(t, s.Leader.Kill(patronitest.Postgres))
	_, err := patronitest.Leader(t.Context(), s.Others(s.Leader)...)
	must(t, err)
	m.open()
	if state, _ := s.awaitEnd(m); state != ports.MoveDone {
		t.Errorf("the flipped move is %s", state)
	}
	s.recovered()
}

func TestMoverFrozenPastNodeTimeout(t *testing.T) {
	slow(t)
	s := newScene(t)
	m := s.holdMove(atCopy)
	must(t, m.Process.Signal(syscall.SIGSTOP))
	m.open()
	s.awaitLog("job adopted", m.node)
	s.awaitEnd(m)
	s.awaitProgress()
	must(t, m.Process.Signal(syscall.SIGCONT))
	_ = m.Wait() // however it ends, it must have changed nothing
	s.recovered()
}

func TestLeadingRelayFrozenPastNodeTimeout(t *testing.T) {
	slow(t)
	s := newScene(t)
	var leader string
	const leaders = "SELECT string_agg(name, ' and ') FROM nodes WHERE leader"
	s.await(func() error { return s.sql(s.databases["control"], leaders, &leader) })
	frozen, other := s.relays[0], s.relays[1]
	if leader == other.name {
		frozen, other = other, frozen
	}
	joins := s.logged("node joined", frozen.name)
	must(t, frozen.Process.Signal(syscall.SIGSTOP))
	s.awaitLog("node died", `"`+frozen.name+`"`)
	s.awaitSteps([]*actor{s.mover}, 2)
	must(t, frozen.Process.Signal(syscall.SIGCONT))
	s.await(func() error {
		return unless(s.logged("node joined", frozen.name) > joins, "%s has not come back", frozen.name)
	})
	if err := s.sql(s.databases["control"], leaders, &leader); leader != other.name {
		t.Errorf("%s should lead, and %s does: %v", other.name, leader, err)
	}
	s.recovered()
}

func TestSlowMoverIsNotAdoptedFrom(t *testing.T) {
	slow(t)
	s := newScene(t)
	m := s.holdMove(atCopy)
	time.Sleep(nodeTimeout * 3 / 2)
	var attempt int
	must(t, s.sql(s.databases["control"], fmt.Sprint("SELECT attempt FROM moves WHERE live AND id = ", m.id), &attempt))
	if attempt != m.attempt || s.logged(m.node) > 0 {
		t.Errorf("the move went from attempt %d to %d, and %d lines of the logs name its node", m.attempt, attempt, s.logged(m.node))
	}
	m.open()
	s.recovered()
}

func TestLeaseSessionTerminatedMidMove(t *testing.T) {
	slow(t)
	s := newScene(t)
	m := s.holdMove(atCopy)
	must(t, s.sql(s.Leader.SuperuserURL(), "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted"))
	if err := m.Wait(); m.ProcessState.ExitCode() != 75 {
		t.Errorf("a mover without its lease ends with %v", err)
	}
	s.awaitLog("job adopted", m.node)
	m.open()
	if _, attempt := s.awaitEnd(m); attempt <= m.attempt {
		t.Errorf("the move ended in attempt %d, which had lost its lease", attempt)
	}
	s.recovered()
}
