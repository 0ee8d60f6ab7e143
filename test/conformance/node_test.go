package conformance

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestNodeTable(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		nodes := []ports.Node{{Name: "B"}, {Name: "a-z", Relay: true, Leader: true, Term: "term", JoinedAt: someTime}, {Name: "aa", DiedAt: someTime}}
		var term ports.ServerTerm
		updateControl(t, db, func(tx ports.ControlTx) (err error) {
			term, err = tx.Nodes.Term(ctx)
			return errors.Join(err, tx.Nodes.Put(ctx, nodes[2]), tx.Nodes.Put(ctx, nodes[0]), tx.Nodes.Put(ctx, nodes[1]))
		})
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, nodes)(tx.Nodes.List(ctx))
			yields(t, term)(tx.Nodes.Term(ctx))
		})
		nodes[1], nodes[2] = ports.Node{Name: "a-z"}, ports.Node{Name: "aa", Relay: true}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Nodes.Delete(ctx, "B"), tx.Nodes.Put(ctx, nodes[1]), tx.Nodes.Put(ctx, nodes[2]))
		})
		viewControl(t, other, func(tx ports.ControlTx) { yields(t, nodes[1:])(tx.Nodes.List(ctx)) })
	})
}

func isAlive(t *testing.T, db ports.Database, name ports.NodeName) (alive bool) {
	t.Helper()
	succeeds(t, db.Control().View(t.Context(), func(tx ports.ControlTx) (err error) {
		alive, err = tx.Nodes.Alive(t.Context(), name)
		return err
	}))
	return alive
}

// awaitDeath allows a server the moment that it takes to notice.
func awaitDeath(t *testing.T, db ports.Database, name ports.NodeName) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); isAlive(t, db, name); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s stays alive", name)
		}
	}
}

func TestALeaseHasOneHolder(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		const name = "../host:1 '"
		ctx := t.Context()
		yields(t, false)(isAlive(t, other, name), nil)
		lease, err := db.Control().Hold(ctx, name, time.Minute)
		succeeds(t, err)
		succeeds(t, lease.Beat(ctx))
		yields(t, []bool{true, true, false})([]bool{isAlive(t, db, name), isAlive(t, other, name), isAlive(t, other, "host:2")}, nil)
		failsWith(t, errorOf(other.Control().Hold(ctx, name, time.Minute)), ports.ErrBusy)

		succeeds(t, lease.Close())
		awaitDeath(t, other, name)
		// One watcher's look must not make the node seem alive to another.
		viewControl(t, db, func(tx ports.ControlTx) {
			yields(t, false)(tx.Nodes.Alive(ctx, name))
			yields(t, false)(isAlive(t, other, name), nil)
		})
		lease, err = other.Control().Hold(ctx, name, time.Minute)
		succeeds(t, err)
		yields(t, true)(isAlive(t, db, name), lease.Close())
	})
}

// SQLite is exempt: a file lock ends with its process, and has no network to lose.
func TestASilentLeaseEnds(t *testing.T) {
	t.Parallel()
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		db := engine.Open(t, ports.RoleControl, ports.RolePool, ports.RoleReplay)
		lease, err := db.Control().Hold(t.Context(), "frozen", time.Second)
		succeeds(t, err)
		awaitDeath(t, db, "frozen")
		failsWith(t, lease.Beat(t.Context()), ports.ErrDatabase)
		_ = lease.Close() // the server has closed its end
	})
}
