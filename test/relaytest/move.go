package relaytest

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
)

// Move carries out an order. Like an operator, it starts again when a stall of
// the machine has made the move give up at its fence.
func (r *Relay) Move(t testing.TB, order move.Order, progress ports.Progress) ports.MoveID {
	t.Helper()
	mover := move.NewMover(r.Shards, r.Clock)
	for tries := 1; ; tries++ {
		started, err := mover.Start(t.Context(), order, "")
		check(t, err)
		began := time.Now()
		ended, err := mover.Run(t.Context(), started.ID, progress)
		if errors.Is(err, move.ErrGaveUp) && time.Since(began) > time.Second && tries < 5 {
			continue
		}
		if err != nil || ended.State != ports.MoveDone {
			t.Fatalf("the move is %s: %v", ended.State, err)
		}
		return ended.ID
	}
}
