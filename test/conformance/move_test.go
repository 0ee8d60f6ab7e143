package conformance

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

var someTime = time.UnixMilli(1_800_000_000_123).UTC()

func TestMoveLog(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		registerShards(t, db)
		viewControl(t, db, func(tx ports.ControlTx) {
			failsWith(t, errorOf(tx.Moves.Last(ctx)), ports.ErrNoRow)
			failsWith(t, errorOf(tx.Moves.Get(ctx, 1)), ports.ErrNoRow)
		})
		ofPool := ports.Move{
			ID: 2, Pool: &firstPool, Source: "a-z", Destination: "aa", Generation: 1 << 52, Attempt: 3, State: ports.MoveFencing,
			Done: 4, Total: 5, Pause: 6 * time.Microsecond, UpdatedAt: someTime,
		}
		ofBuckets := ports.Move{
			ID: 10, Buckets: ports.BucketRange{Last: 8}.Set(), Queued: ports.BucketRange{First: 4000, Last: ports.BucketCount - 1}.Set(),
			Source: "aa", Destination: "a_b", Generation: 1<<52 + 1, State: ports.MoveCopying, UpdatedAt: someTime,
		}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Moves.Put(ctx, ofBuckets), tx.Moves.Put(ctx, ofPool))
		})
		viewControl(t, other, func(tx ports.ControlTx) { yields(t, []ports.Move{ofPool, ofBuckets})(tx.Moves.Live(ctx)) })

		ofBuckets.Buckets, ofBuckets.Queued, ofBuckets.Source, ofBuckets.Done = ofBuckets.Queued, ports.BucketSet{}, "a-z", 9
		for _, state := range []ports.MoveState{ports.MoveFlipped, ports.MoveDone, ports.MoveCancelling, ports.MoveCancelled} {
			ofBuckets.State, ofBuckets.Attempt = state, ofBuckets.Attempt+1
			updateControl(t, db, func(tx ports.ControlTx) error { return tx.Moves.Put(ctx, ofBuckets) })
			live, ended := []ports.Move{ofPool}, []ports.Move{ofBuckets}
			if state.Live() {
				live, ended = append(live, ofBuckets), nil
			}
			viewControl(t, other, func(tx ports.ControlTx) {
				yields(t, live)(tx.Moves.Live(ctx))
				yields(t, ended)(tx.Moves.Ended(ctx, 11, 5))
				yields[[]ports.Move](t, nil)(tx.Moves.Ended(ctx, 10, 5))
				yields(t, ofBuckets)(tx.Moves.Last(ctx))
				yields(t, ofPool)(tx.Moves.Get(ctx, ofPool.ID))
			})
		}
	})
}

func TestAnEndedMoveOutlivesItsShards(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, _ ports.Database) {
		ctx := t.Context()
		registerShards(t, db)
		ended := ports.Move{ID: 1, Pool: &firstPool, Source: "a-z", Destination: "aa", State: ports.MoveDone}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Moves.Put(ctx, ended), tx.Registry.DeleteShard(ctx, "a-z"), tx.Registry.DeleteShard(ctx, "aa"))
		})
		viewControl(t, db, func(tx ports.ControlTx) {
			yields(t, ended)(tx.Moves.Last(ctx))
			shards, err := tx.Registry.Shards(ctx)
			yields(t, 1)(len(shards), err)
		})
	})
}
