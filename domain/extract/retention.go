package extract

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

const erasedAtOnce = 200

// expire erases the content of old events that extraction is done with.
func (x *Extractor) expire(ctx context.Context, inTime func() bool) error {
	if x.retention.EventPayloadDays == 0 {
		return nil
	}
	const longest = 1_000_000 // days, so that the date cannot overflow
	before := x.clock.Now().AddDate(0, 0, -min(x.retention.EventPayloadDays, longest))
	for inTime() {
		var expired []ports.Event
		// Most calls find nothing, and should not wait for the writer's lock.
		err := x.store.View(ctx, func(view ports.LocalView) (err error) {
			expired, err = view.Events().Expired(ctx, before, erasedAtOnce)
			return err
		})
		if err != nil || len(expired) == 0 {
			return err
		}
		err = x.store.Update(ctx, func(tx ports.LocalTx) error { return tx.EventWriter().Erase(ctx, ports.Map(expired, seqOf)) })
		if err != nil {
			return err
		}
	}
	return nil
}
