package simulation

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
)

// A scenario sets the scene for a move to west.
type scenario struct {
	name  string
	size  poolSize
	order func(*world) move.Order
}

var (
	movingAPool = scenario{"a pool", smallPool, func(w *world) move.Order { return w.poolOrder("west") }}
	movingBack  = scenario{"a large pool, back to its old copy", largePool, func(w *world) move.Order {
		p := w.command(direct)
		w.carry(p, w.poolOrder("west"))
		w.carry(p, w.poolOrder("east"))
		return w.poolOrder("west")
	}}
	movingAGroup    = scenario{"a group of buckets", smallPool, func(w *world) move.Order { return bucketOrder("west", w.buckets[1:]...) }}
	movingTwoGroups = scenario{"two groups of buckets", smallPool, func(w *world) move.Order { return bucketOrder("west", w.buckets...) }}
)

// trial is a move that has been recorded, beside a relay that has served requests.
type trial struct {
	*world
	healthy *process
	id      ports.MoveID
	moving  unit
}

func (s scenario) try(t *testing.T, test func(trial)) {
	t.Helper()
	inWorld(t, s.size, func(w *world) {
		order := s.order(w)
		at := trial{world: w, healthy: w.relay(direct), moving: thePool}
		if order.Pool == nil {
			at.moving = unit(w.buckets[1])
		}
		w.ledger.writeAll(at.healthy)
		at.id = w.begin(at.healthy, order)
		test(at)
		w.finish(at.healthy)
	})
}

func eachScenario(t *testing.T, scenarios []scenario, test func(*testing.T, scenario)) {
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// atEachCall runs test for call 1, 2 and so on, until one is not reached.
func atEachCall(t *testing.T, test func(t *testing.T, n int) (reached bool)) {
	n := 0
	for reached := true; reached && !t.Failed(); {
		n++
		t.Run(fmt.Sprint("call ", n), func(t *testing.T) { reached = test(t, n) })
	}
	if n < 5 && !t.Failed() {
		t.Errorf("only %d calls were intercepted", n-1)
	}
}

// crashAfterCall lets n calls through, and answers all but the last. It is a
// crash before the next call as well.
func crashAfterCall(n int, calls *int) interceptor {
	return func(_ context.Context, c call) error {
		if *calls++; *calls < n {
			return c.run()
		} else if *calls == n {
			_ = c.run()
		}
		return errInjected
	}
}

func (at trial) run(intercept interceptor) (ports.Move, error) {
	return at.command(intercept).Run(at.t.Context(), at.id, quietly)
}

func (at trial) fenced() bool { return len(at.ownership.down()) > 0 }

func (at trial) wantOn(shard ports.ShardName) {
	at.t.Helper()
	if at.ownership.wantServing(); at.ownership.routes[at.moving].Shard != shard {
		at.t.Fatalf("%v is on %s, want %s", at.moving, at.ownership.routes[at.moving].Shard, shard)
	}
}

// busy has the pool written before each call that finds it serving.
func (at trial) busy(next interceptor) interceptor {
	return func(ctx context.Context, c call) error {
		if !at.fenced() {
			at.must(at.ledger.append(at.healthy, len(at.ledger.sent)%len(at.devices)))
			at.must(at.ledger.rewrite(at.healthy, at.ownership.routes[thePool], func(n int) int { return len(at.ledger.sent) * 97 % n }))
		}
		return next(ctx, c)
	}
}

// freezeAtFence runs the move until its source is closed, and calls meanwhile.
func (at trial) freezeAtFence(meanwhile func()) (ports.Move, error) {
	return at.run(once(at.fenced, meanwhile))
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return errInjected
}

func TestAMoveResumesAfterACrashAtAnyCall(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingBack, movingTwoGroups}, func(t *testing.T, s scenario) {
		atEachCall(t, func(t *testing.T, n int) bool {
			calls := 0
			s.try(t, func(at trial) {
				_, _ = at.run(at.busy(crashAfterCall(n, &calls)))
				resumed, err := at.run(direct)
				at.must(err)
				if at.wantOn("west"); resumed.State != ports.MoveDone {
					at.t.Errorf("the move is %s", resumed.State)
				}
			})
			return calls >= n
		})
	})
}

func TestADestinationThatDiesLeavesTheSourceServing(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingAGroup}, func(t *testing.T, s scenario) {
		for name, fail := range map[string]func(context.Context) error{"hung": hang, "down": func(context.Context) error { return errInjected }} {
			t.Run(name, func(t *testing.T) {
				atEachCall(t, func(t *testing.T, n int) bool {
					calls := 0
					s.try(t, func(at trial) {
						at.loseDestination(func(ctx context.Context, c call) error {
							if calls++; calls >= n && c.shard == "west" {
								return fail(ctx)
							}
							return c.run()
						})
					})
					return calls >= n
				})
			})
		}
	})
}

func (at trial) loseDestination(intercept interceptor) {
	ran, err := at.run(intercept)
	if err != nil && !ports.Classify(err).Kind.Retryable() {
		at.t.Errorf("the failure is not worth another try: %v", err)
	}
	if at.ownership.routes[at.moving].Shard == "west" {
		_, err := at.healthy.Cancel(at.t.Context(), at.id)
		at.wantError(err, move.ErrFlipped)
		at.runJobs(at.healthy)
		at.wantOn("west")
		return
	}
	at.wantOn(ran.Source)
	at.ledger.writeAll(at.healthy)
	_, err = at.command(intercept).Cancel(at.t.Context(), at.id) // which needs no destination
	at.must(err)
}

func TestACorruptedCopyIsCaughtBeforeTheFlip(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]struct {
		scenario
		table, change string
	}{
		"envelope":       {movingAPool, "records", "UPDATE records SET envelope = x'00' WHERE id = new.id"},
		"digest":         {movingAPool, "records", "UPDATE records SET digest = zeroblob(32) WHERE id = new.id"},
		"missing record": {movingAPool, "records", "DELETE FROM records WHERE id = new.id"},
		"entry":          {movingAPool, "chain_entries", "UPDATE chain_entries SET entry = x'00' WHERE number = new.number"},
		"device":         {movingAPool, "devices", "UPDATE devices SET suspended = true WHERE public_key = new.public_key"},
		"missing offer":  {movingAPool, "offers", "DELETE FROM offers WHERE locator = new.locator"},
		"missing nonce":  {movingAGroup, "nonces", "DELETE FROM nonces WHERE hash = new.hash"},
	} {
		for _, when := range []ports.MoveState{ports.MoveCopying, ports.MoveFencing} {
			t.Run(fmt.Sprint(name, " while ", when), func(t *testing.T) {
				damage.try(t, func(at trial) {
					ran, err := at.run(once(func() bool {
						now, _ := at.healthy.Get(at.t.Context(), at.id)
						return now.State == when
					}, func() {
						_, err := at.raw("west").Exec(fmt.Sprintf("CREATE TRIGGER damage AFTER INSERT ON %s BEGIN %s; END", damage.table, damage.change))
						at.must(err)
						at.ledger.writeAll(at.healthy)
					}))
					at.wantError(err, move.ErrMismatch)
					if at.wantOn(ports.ControlShard); ran.State != ports.MoveCancelled {
						at.t.Errorf("the move is %s", ran.State)
					}
				})
			})
		}
	}
}

func TestCancelOpensAFencedSource(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingAGroup}, func(t *testing.T, s scenario) {
		s.try(t, func(at trial) {
			_, err := at.freezeAtFence(func() {
				_, err := at.healthy.Cancel(at.t.Context(), at.id)
				at.must(err)
				at.ledger.writeAll(at.healthy)
			})
			at.wantError(err, move.ErrCancelled)
			at.wantOn(ports.ControlShard)
		})
	})
}

func TestASecondRunnerShutsOutTheFirst(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingAGroup}, func(t *testing.T, s scenario) {
		s.try(t, func(at trial) {
			_, err := at.freezeAtFence(func() {
				// It gets as far as opening the source again.
				_, err := at.run(func(_ context.Context, c call) error {
					if !at.fenced() {
						return errInjected
					}
					return c.run()
				})
				at.wantError(err, errInjected)
				at.ledger.writeAll(at.healthy)
			})
			at.wantError(err, fence.ErrOvertaken)
			at.wantOn(ports.ControlShard)
		})
	})
}

func TestUnstickEndsAMoveThatIsFrozenAtTheFence(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingAGroup}, func(t *testing.T, s scenario) {
		s.try(t, func(at trial) {
			_, err := at.freezeAtFence(func() {
				time.Sleep(time.Second)
				if at.must(at.healthy.unstick(at.t.Context())); !at.fenced() {
					at.t.Error("a move was ended within its deadline")
				}
				time.Sleep(5 * time.Second)
				at.must(at.healthy.unstick(at.t.Context()))
				at.ledger.writeAll(at.healthy)
			})
			at.wantError(err, move.ErrCancelled)
		})
	})
}

func TestAShardThatHangsDelaysNoOtherStuckMove(t *testing.T) {
	t.Parallel()
	movingAPool.try(t, func(at trial) {
		_, err := at.freezeAtFence(func() {
			ctx, answer := at.t.Context(), make(chan struct{})
			live, err := at.healthy.Live(ctx)
			at.must(err)
			hung := live[0]
			hung.ID, hung.Pool, hung.Source = 0, &ports.PoolID{1}, "east"
			put := func() {
				at.must(at.healthy.shards.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Moves.Put(ctx, hung) }))
			}
			put()
			watcher := at.command(func(_ context.Context, c call) error {
				if c.shard == hung.Source {
					<-answer
					return errInjected
				}
				return c.run()
			})
			time.Sleep(6 * time.Second)
			ended := make(chan error)
			go func() { ended <- watcher.Duties()[0].Run(ctx) }()
			if synctest.Wait(); at.fenced() {
				at.t.Error("the pool waits for another's shard")
			}
			close(answer)
			at.wantError(<-ended, errInjected)
			hung.State = ports.MoveCancelled
			put()
		})
		at.wantError(err, move.ErrCancelled)
	})
}

func TestAMoveGivesUpBeforeAHeldRequestFails(t *testing.T) {
	eachScenario(t, []scenario{movingAPool, movingAGroup}, func(t *testing.T, s scenario) {
		s.try(t, func(at trial) {
			held := make(chan error)
			_, err := at.run(func(ctx context.Context, c call) error {
				if !at.fenced() || c.shard != "west" {
					return c.run()
				}
				go func() { held <- at.ledger.append(at.healthy, 1) }()
				return hang(ctx)
			})
			at.wantError(err, move.ErrGaveUp)
			at.must(<-held)
			at.wantOn(ports.ControlShard)
		})
	})
}

func TestAMoveMayOutrunARelaysReload(t *testing.T) {
	t.Parallel()
	inWorld(t, smallPool, func(w *world) {
		w.configured = []ports.ShardName{"east"}
		relay := w.relay(direct)
		w.ledger.writeAll(relay)
		w.configured = shardNames[1:]
		w.carry(w.command(direct), w.poolOrder("west"))
		w.finish(relay)
	})
}

func TestMovesThatMakeNoSenseAreRefused(t *testing.T) {
	t.Parallel()
	inWorld(t, smallPool, func(w *world) {
		p, ctx := w.relay(direct), w.t.Context()
		refused := func(order move.Order, want error) {
			w.t.Helper()
			_, err := p.Start(ctx, order, "")
			w.wantError(err, want)
		}
		refused(w.poolOrder(ports.ControlShard), move.ErrSameShard)
		refused(bucketOrder("east", w.buckets[0]), move.ErrSameShard)
		refused(move.Order{Pool: &ports.PoolID{1}, Destination: "west"}, move.ErrPoolUnknown)
		id := w.begin(p, w.poolOrder("west"))
		w.begin(p, bucketOrder("west", w.buckets...))
		refused(w.poolOrder("east"), move.ErrInProgress)
		for _, bucket := range w.buckets[1:] {
			refused(bucketOrder("east", bucket), move.ErrInProgress)
		}
		_, err := p.Cleanup(ctx, id)
		w.wantError(err, move.ErrNotEnded)
		w.runJobs(p)
		w.must(p.shards.Drain(ctx, "east", []ports.Role{ports.RolePool}))
		refused(w.poolOrder("east"), move.ErrDestination)
		w.carry(p, w.poolOrder(ports.ControlShard))
		_, err = p.Cleanup(ctx, id)
		w.wantError(err, move.ErrMovedBack)
		w.finish(p)
	})
}
