package httpapi_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

type answer struct {
	ports.Page
	err error
}

// wait returns once the relay has the request. Its answer must come before the
// relay would have looked again by itself.
func (s *scene) wait(device *relaytest.Device) func() answer {
	s.t.Helper()
	now, err := device.Pull(s.t.Context(), ports.Cursor{})
	expect(s.t, err, nil)
	nonces, answers := s.count("nonces"), make(chan answer, 1)
	ctx, cancel := context.WithTimeout(s.t.Context(), 9*time.Second)
	go func() {
		defer cancel()
		page, err := device.Await(ctx, ports.Wait{After: now.Heads.Log, Entries: now.Heads.Chain.Length, Limit: wire.MaxWait})
		answers <- answer{page, err}
	}()
	for s.count("nonces") == nonces {
		time.Sleep(time.Millisecond)
	}
	select {
	case early := <-answers:
		s.t.Fatalf("a wait without news was answered: %+v", early)
	case <-time.After(50 * time.Millisecond):
	}
	return func() answer { return <-answers }
}

func spreadNews(t *testing.T, relay *relaytest.Relay) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { relay.SpreadNews(ctx) })
	t.Cleanup(running.Wait)
	return cancel
}

func TestAWaitEndsOnNewsFromAnyProcess(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		other := relaytest.StartOn(t, s.database)
		stop := spreadNews(t, s.Relay)
		spreadNews(t, other)
		reader := s.owner.Enroll(t, ports.Reader)
		for _, url := range []string{s.URL, other.URL} {
			writer := s.owner.At(url)
			answered := s.wait(reader)
			expect(t, send(t, appending(t, writer, "news")), nil)
			if got := answered(); got.err != nil || len(got.Items) != 1 {
				t.Fatalf("after a record: %+v", got)
			}
			answered = s.wait(reader)
			writer.Change(t, membership.Change{Action: membership.Rotate})
			if got := answered(); got.err != nil || got.Heads.Chain != s.owner.Chain.Head {
				t.Fatalf("after an entry: %+v", got)
			}
		}
		answered := s.wait(reader)
		stop()
		expect(t, answered().err, nil)
	})
}

func TestAClaimEndsItsSponsorsWait(t *testing.T) {
	s := onSQLite(t)
	invitation := s.owner.Invite(t)
	answered := s.wait(s.owner)
	expect(t, errorOf(s.owner.Stranger().Claim(t.Context(), invitation)), nil)
	expect(t, answered().err, nil)

	began := time.Now()
	expect(t, errorOf(s.owner.Await(t.Context(), ports.Wait{Entries: 1, Claims: 1, Limit: 100 * time.Millisecond})), nil)
	if time.Since(began) < 100*time.Millisecond {
		t.Error("a claim that the sponsor has seen ended its wait")
	}
}
