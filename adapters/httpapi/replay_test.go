package httpapi_test

import (
	"maps"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func TestOneOf64CopiesIsAccepted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		second := relaytest.StartOn(t, s.database)
		for _, request := range []relaytest.Request{
			appending(t, s.owner, "once"), s.owner.Sign(wire.ChainTarget(s.owner.Pool, 0), nil),
		} {
			want := map[ports.Code]int{"": 1, wire.ErrReplayed.Code: 63}
			if got := request.Flood(t.Context(), 64, s.URL, second.URL); !maps.Equal(got, want) {
				t.Errorf("%s: got %v", request.Path, got)
			}
		}
		expectLog(t, s.owner, "once")
	})
}

func TestAPrunedNonceStaysRefused(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		request, ahead := appending(t, s.owner, "once"), relaytest.StartOn(t, s.database)
		expect(t, send(t, request), nil)
		expect(t, ahead.PruneNonces(t.Context()), nil)
		expect(t, send(t, request), wire.ErrReplayed)

		ahead.Clock.Advance(24 * time.Hour)
		expect(t, ahead.PruneNonces(t.Context()), nil)
		expect(t, send(t, request), wire.ErrExpired)
		if left := s.count("nonces"); left != 0 {
			t.Errorf("%d nonces are left", left)
		}
		// The wrong clock has cost only the minutes that it really pruned.
		s.Clock.Advance(time.Minute)
		expectLog(t, s.owner, "once")
	})
}

func TestTheWindowHoldsWhenTheNonceIsStored(t *testing.T) {
	s := onSQLite(t)
	held, release := s.holdWrites()
	result := sendAll(t, appending(t, s.owner, "slow"))
	<-held
	s.Clock.Advance(wire.Window + time.Second)
	release(nil)
	expect(t, <-result, wire.ErrExpired)
	expectLog(t, s.owner)
}
