package system

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// A gate holds a mover still inside a shard transaction: one that writes a
// pool's row and either leaves its fence as it is, or switches it.
type gate struct {
	shard    string
	switches bool
}

const gateTrigger = `
CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock_shared((OLD.serving <> NEW.serving)::int);
  RETURN NEW;
END $$;
CREATE TRIGGER gate BEFORE UPDATE OF serving ON pools FOR EACH ROW EXECUTE FUNCTION pass_gate()`

func (g gate) shut(t *testing.T, shards map[string]*sql.DB) (open func()) {
	tx, err := shards[g.shard].BeginTx(t.Context(), nil)
	must(t, err)
	_, err = tx.ExecContext(t.Context(), "SELECT pg_advisory_xact_lock($1::boolean::int)", g.switches)
	must(t, err)
	return func() { must(t, tx.Rollback()) }
}

func (g gate) awaitMover(t *testing.T, shards map[string]*sql.DB) {
	const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
	until(t, 2*time.Millisecond, func() error { return shards[g.shard].QueryRowContext(t.Context(), waiting).Scan() })
}

// killPoints are reached through their gates in turn. The mover dies at the last.
var killPoints = []struct {
	name          string
	gates         []gate
	sourceServing bool
}{
	{"copying", []gate{{"destination", false}}, true},
	{"closing the source", []gate{{"source", true}}, true},
	{"at the fence", []gate{{"source", true}, {"destination", false}}, false},
	{"after the flip", []gate{{"destination", true}}, false},
}

func TestRelayFinishesTheMoveOfAKilledCommand(t *testing.T) {
	t.Parallel()
	for _, control := range []testdb.Engine{testdb.SQLite, newestPostgres(t)} {
		t.Run(string(control.Dialect), func(t *testing.T) {
			t.Parallel()
			killMovers(t, newOperator(t, control.URL(t)))
		})
	}
}

func killMovers(t *testing.T, o *operator) {
	shards := map[string]*sql.DB{}
	for _, name := range []string{"source", "destination"} {
		url := newestPostgres(t).URL(t)
		o.register(name, url, ports.RolePool)
		shards[name] = testdb.Raw(t, url)
		_, err := shards[name].ExecContext(t.Context(), gateTrigger)
		must(t, err)
	}
	r := o.serve()
	for _, point := range killPoints {
		owner := o.founder(r, "source")
		written := []string{"before the move"}
		_, err := owner.Append(t.Context(), owner.Seal(t, written...)...)
		must(t, err)

		open := point.gates[0].shut(t, shards)
		mover := o.begin("move", "pool", owner.Pool.String(), "destination")
		point.gates[0].awaitMover(t, shards)
		for _, next := range point.gates[1:] {
			openNext := next.shut(t, shards)
			open()
			next.awaitMover(t, shards)
			open = openNext
		}
		// Once the mover is dead, the relay may open the fence at any moment.
		var serving bool
		must(t, shards["source"].QueryRowContext(t.Context(), "SELECT serving FROM pools WHERE id = $1", owner.Pool[:]).Scan(&serving))
		killNow(mover)
		killed := time.Now()
		if serving != point.sourceServing {
			t.Fatalf("%s: the source's fence says serving=%v", point.name, serving)
		}
		move := o.liveMoves()[0]
		open()

		written = append(written, "after the kill")
		record, refusals := owner.Seal(t, written[1]), 0
		until(t, time.Millisecond, func() error {
			_, err := owner.Append(t.Context(), record...)
			if isFinal(err) {
				t.Fatal(err)
			} else if err != nil {
				refusals++
			}
			return err
		})
		served := time.Since(killed)
		o.awaitMoves()
		if o.run(&move, "move", "status", move.ID); move.State != ports.MoveDone || move.Attempt < 2 || !o.serves("destination", owner.Pool) {
			t.Errorf("%s: the move ended as %+v", point.name, move)
		}
		t.Logf("killed %s: served after %v and %d refusals, done after %v", point.name, served, refusals, move.UpdatedAt.Sub(killed))
		if records, err := owner.PullAll(t.Context()); err != nil || !slices.Equal(owner.Open(t, records), written) {
			t.Errorf("%s: the pool holds %q: %v", point.name, owner.Open(t, records), err)
		}
	}
	must(t, r.stop())
	for _, line := range []string{"node died", "job adopted"} {
		if count := strings.Count(r.log.String(), line); count != len(killPoints) {
			t.Errorf("the relay logged %q %d times:\n%s", line, count, &r.log)
		}
	}
}
