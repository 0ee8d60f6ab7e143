package simulation

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// creation is a pool that is to be made on a shard other than control.
type creation struct {
	*world
	healthy *process
	genesis membership.Entry
	grant   wire.Grant
}

func inCreation(t *testing.T, test func(creation)) {
	t.Helper()
	inWorld(t, smallPool, func(w *world) {
		c := creation{world: w, healthy: w.relay(direct), genesis: w.genesis()}
		w.must(c.healthy.shards.Drain(w.t.Context(), ports.ControlShard, []ports.Role{ports.RolePool}))
		var err error
		c.grant, _, err = pool.NewGrants(c.healthy.shards.Control(), clock).Issue(w.t.Context(), "label", time.Hour)
		w.must(err)
		test(c)
	})
}

func (c creation) send(p *process) error { return c.create(p, c.genesis, c.grant) }

// serving returns the shards whose fences are open to the pool.
func (c creation) serving() []ports.ShardName {
	return slices.DeleteFunc(slices.Clone(shardNames), func(shard ports.ShardName) (closed bool) {
		err := c.databases[shard].Pools().View(c.t.Context(), c.genesis.PoolID(), func(state ports.PoolState, _ ports.PoolView) error {
			closed = !state.Fence.Serving
			return nil
		})
		return closed || err != nil
	})
}

func (c creation) wantServed() {
	c.t.Helper()
	id := c.genesis.PoolID()
	request := c.sign(c.devices[0].Signer, wire.ChainTarget(id, 0), nil, time.Now()).open()
	c.must(c.healthy.relay.Chain(c.t.Context(), id, 0, request, func(page ports.Page) {
		if len(page.Items) != 1 {
			c.t.Errorf("the chain has %d entries", len(page.Items))
		}
	}))
	if jobs := c.jobs(); len(jobs) > 0 {
		c.t.Errorf("jobs are left: %+v", jobs)
	}
	c.wantError(c.create(c.healthy, c.world.genesis(), c.grant), wire.ErrGrantUsed)
}

func TestACreationIsFinishedAfterACrashAtAnyCall(t *testing.T) {
	t.Parallel()
	for _, finisher := range []string{"retry", "job"} {
		t.Run(finisher, func(t *testing.T) {
			atEachCall(t, func(t *testing.T, n int) bool {
				calls := -1 // the relay's start reads the routes
				inCreation(t, func(c creation) {
					_ = c.send(c.relay(crashAfterCall(n, &calls)))
					// Before the reservation there is no job, and nothing to finish.
					if finisher == "job" && len(c.jobs())+len(c.serving()) > 0 {
						c.runJobs(c.healthy)
					} else {
						c.must(c.send(c.healthy))
					}
					if c.wantServed(); len(c.serving()) != 1 {
						c.t.Errorf("the pool is served by %v", c.serving())
					}
				})
				return calls >= n
			})
		})
	}
}

func (c creation) drop() {
	cluster := job.Cluster{Control: c.healthy.shards.Control(), Clock: clock}
	c.must(cluster.Drop(c.t.Context(), pool.Handlers(c.healthy.shards), c.jobs()[0].ID))
}

// once calls meanwhile before the first call at which when holds.
func once(when func() bool, meanwhile func()) interceptor {
	done := false
	return func(_ context.Context, c call) error {
		if !done && when() {
			done = true
			meanwhile()
		}
		return c.run()
	}
}

func TestADroppedCreationIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	for name, when := range map[string]func(creation) bool{
		"reserved": func(c creation) bool { return len(c.jobs()) > 0 },
		"planted":  func(c creation) bool { return len(c.serving()) > 0 },
	} {
		t.Run(name, func(t *testing.T) {
			inCreation(t, func(c creation) {
				c.wantError(c.send(c.relay(once(func() bool { return when(c) }, c.drop))), ports.ErrBusy)
				c.must(c.send(c.healthy))
				c.runJobs(c.healthy)
				c.wantServed()
			})
		})
	}
}

func TestWhatADroppedCreationLeftIsDeleted(t *testing.T) {
	t.Parallel()
	inCreation(t, func(c creation) {
		_ = c.send(c.relay(once(func() bool { return len(c.serving()) > 0 }, c.drop)))
		pools := c.databases[c.serving()[0]].Pools()
		c.runJobs(c.healthy)
		c.wantError(pools.View(c.t.Context(), c.genesis.PoolID(), func(ports.PoolState, ports.PoolView) error { return nil }), ports.ErrNoRow)
		c.must(c.send(c.healthy))
		c.wantServed()
	})
}

func TestWhatADroppedCreationLeftIsNotCounted(t *testing.T) {
	t.Parallel()
	inCreation(t, func(c creation) {
		ctx, id, shards := c.t.Context(), c.genesis.PoolID(), c.healthy.shards
		_ = c.send(c.relay(once(func() bool { return len(c.serving()) > 0 }, c.drop)))
		left := c.serving()[0]
		// A later pool on that shard makes the count pass over the leftover row.
		last := ports.PoolID(slices.Repeat([]byte{0xff}, len(id)))
		c.must(shards.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Routes.PutPool(ctx, last, ports.Route{Shard: left}) }))
		c.must(shards.Drain(ctx, left, []ports.Role{ports.RolePool}))
		c.must(c.send(c.healthy))
		home := slices.DeleteFunc(c.serving(), func(shard ports.ShardName) bool { return shard == left })[0]
		c.must(shards.Control().Update(ctx, func(tx ports.ControlTx) error {
			return tx.Statistics.Put(ctx, []ports.PoolStatistics{{Pool: id, Label: "counted at home"}})
		}))
		homeIsDown := c.command(func(_ context.Context, call call) error {
			if call.shard == home {
				return errInjected
			}
			return call.run()
		})
		c.wantError(homeIsDown.shards.CollectStatistics(ctx), errInjected)
		if pools, err := shards.Pools(ctx, home); err != nil || pools[0].Label != "counted at home" {
			c.t.Errorf("the statistics are %+v, %v", pools, err)
		}
	})
}

func TestALateCreationLeavesAMovedPoolAlone(t *testing.T) {
	t.Parallel()
	inCreation(t, func(c creation) {
		reserved := 0
		late := c.relay(once(func() bool {
			reserved += len(c.jobs())
			return reserved == 2 // it has read the provision
		}, func() {
			c.runJobs(c.healthy)
			c.must(c.healthy.shards.Register(c.t.Context(), []ports.ShardName{ports.ControlShard}))
			order := c.poolOrder(ports.ControlShard)
			order.Pool = new(c.genesis.PoolID())
			c.carry(c.healthy, order)
			c.runJobs(c.healthy)
		}))
		c.must(c.send(late))
		if c.wantServed(); !slices.Equal(c.serving(), []ports.ShardName{ports.ControlShard}) {
			c.t.Errorf("the pool is served by %v", c.serving())
		}
	})
}
