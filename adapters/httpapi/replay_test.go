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

func TestAClockThatRanAheadLocksNobodyOut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		const year = 365 * 24 * time.Hour
		s.Clock.Advance(year)
		recorded := []relaytest.Request{appending(t, s.owner, "ahead")}
		expect(t, send(t, recorded[0]), nil)
		s.Clock.Advance(time.Hour)
		expect(t, s.PruneNonces(t.Context()), nil)
		s.Clock.Advance(-year - time.Hour)

		for _, text := range []string{"put right", "and pruned"} {
			refused, err := appending(t, s.owner, "at the true time").Send(t.Context())
			expect(t, err, wire.ErrExpired)
			request := appending(t, signedAt(s.owner, time.Until(time.Unix(refused.Problem.RelayTime+1, 0))), text)
			expect(t, send(t, request), nil)
			expect(t, send(t, request), wire.ErrReplayed)
			expect(t, s.PruneNonces(t.Context()), nil)
			recorded = append(recorded, request)
			for _, request := range recorded {
				expect(t, send(t, request), wire.ErrExpired)
			}
		}
		if nonces, records := s.count("nonces"), s.count("records"); nonces != 0 || records != 3 {
			t.Errorf("%d nonces and %d records are stored", nonces, records)
		}
	})
}
