package conformance

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

func TestJobQueue(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		soon := ports.Job{ID: "z/1", RunAt: someTime}
		late := ports.Job{
			ID: "a/1", Node: "host:1", Pinned: true, Attempt: 2, RunAt: someTime.Add(time.Millisecond), ExpiresAt: someTime.Add(time.Hour),
			Failures: 3, Error: awkwardLabel,
		}
		updateControl(t, db, func(tx ports.ControlTx) error { return errors.Join(tx.Jobs.Put(ctx, late), tx.Jobs.Put(ctx, soon)) })
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, late)(tx.Jobs.Get(ctx, late.ID))
			yields(t, []ports.Job{soon, late})(tx.Jobs.List(ctx))
			yields(t, []ports.Job{soon})(tx.Jobs.After(ctx, ports.Job{}, 1))
			yields(t, []ports.Job{late})(tx.Jobs.After(ctx, soon, 5))
			yields(t, []ports.Job{soon, late})(tx.Jobs.After(ctx, ports.Job{ID: "y/1", RunAt: someTime}, 5))
			yields(t, []ports.Job{soon})(tx.Jobs.Due(ctx, someTime))
			yields[[]ports.Job](t, nil)(tx.Jobs.Due(ctx, someTime.Add(-time.Millisecond)))
		})
		late = ports.Job{ID: late.ID}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Jobs.Put(ctx, late), tx.Jobs.Delete(ctx, soon.ID), tx.Jobs.Delete(ctx, "never/there"))
		})
		viewControl(t, other, func(tx ports.ControlTx) {
			failsWith(t, errorOf(tx.Jobs.Get(ctx, soon.ID)), ports.ErrNoRow)
			yields(t, []ports.Job{late})(tx.Jobs.Due(ctx, someTime))
		})
	})
}
