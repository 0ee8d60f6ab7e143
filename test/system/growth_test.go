package system

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestSQLiteRelayGrowsOntoPostgresUnderSync(t *testing.T) {
	t.Parallel()
	o, postgres := newOperator(t, testdb.SQLite.URL(t)), newestPostgres(t)
	r := o.serve()
	first := newHost(t)
	var pool struct{ ID string }
	first.run(&pool, "pool", "create", "team", "--relay", r.URL, "--grant", o.grant())

	bystander := o.founder(r, "control")
	recorded := bystander.AppendRequest(bystander.Seal(t, "once")...)
	_, err := recorded.Send(t.Context())
	must(t, err)

	var synced atomic.Int64
	text := func(i int64) string { return fmt.Sprintf("Build %d needs the staging flag.", i) }
	stop := repeatedly(t, func() error {
		defer synced.Add(1)
		return errors.Join(first.try(nil, "remember", text(synced.Load()), "--pool", "team"), first.try(nil, "sync"))
	})
	for _, change := range []func(){
		func() { o.register("pool-a", postgres.URL(t), ports.RolePool) },
		func() { o.register("pool-b", postgres.URL(t), ports.RolePool) },
		func() { o.register("replay-a", postgres.URL(t), ports.RoleReplay) },
		func() { o.run(nil, "move", "pool", pool.ID, "pool-a") },
		func() { o.run(nil, "move", "pool", pool.ID, "pool-b") },
		func() { o.run(nil, "move", "pool", pool.ID, "pool-a") },
		func() { o.run(nil, "shard", "register", "control") },
		func() { o.run(nil, "move", "pool", pool.ID, "control") },
	} {
		change()
		if _, err := recorded.Send(t.Context()); !errors.Is(err, wire.ErrReplayed) {
			t.Errorf("the recorded request, sent again: %v", err)
		}
		whole := synced.Load() + 2 // the first may have begun before the change
		until(t, 5*time.Millisecond, func() error {
			if synced.Load() < whole && !t.Failed() {
				return errors.New("the device has stopped syncing")
			}
			return nil
		})
	}
	stop()

	type shard struct {
		Name           string
		Pools, Buckets int
	}
	var status struct{ Shards []shard }
	o.run(&status, "shard", "status")
	if want := []shard{{"control", 2, 0}, {"pool-a", 0, 0}, {"pool-b", 0, 0}, {"replay-a", 0, ports.BucketCount}}; !slices.Equal(status.Shards, want) {
		t.Errorf("the shards are %v, want %v", status.Shards, want)
	}

	second := newHost(t)
	var invitation struct{ Code string }
	first.run(&invitation, "pool", "invite", "team", "--no-wait")
	second.run(nil, "pool", "join", invitation.Code, "--no-wait", "--name", "second")
	first.run(nil, "sync")
	second.run(nil, "sync")
	exported, err := second.command("export", "--all-projects").Output()
	must(t, err)
	for i := range synced.Load() {
		if count := bytes.Count(exported, []byte(text(i))); count != 1 {
			t.Errorf("the second device has %q %d times", text(i), count)
		}
	}
	must(t, r.stop())
}
