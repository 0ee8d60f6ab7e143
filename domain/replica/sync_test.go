package replica_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func TestOperationsReachEveryMemberOnce(t *testing.T) {
	m := newTeam(t)
	bob, many := m.enroll(ports.Writer), numbered(2*wire.MaxRecords+1)
	bob.clock.Advance(-time.Hour)
	m.owner.share(many...)
	m.owner.syncs(int64(len(many)), 0)
	bob.share("reply")

	var done, total int64
	results, err := bob.Sync(t.Context(), func(d, t int64) { done, total = d, t })
	must(t, err)
	if got, all := results[0], int64(len(many)+1); got.Err != nil || got.Pushed != 1 || got.Pulled != all-1 || done != all || total != all {
		t.Fatalf("pushed %d, pulled %d, progress %d of %d, %v", got.Pushed, got.Pulled, done, total, got.Err)
	}
	m.owner.syncs(0, 1)
	bob.syncs(0, 0)
	for _, d := range []*device{m.owner, bob} {
		d.knows(append(many, "reply")...)
		d.reports()
	}
	m.logIsLinear(len(many) + 1)
}

func TestLargestOperationsFitTheirRequests(t *testing.T) {
	m := newTeam(t)
	largest := ports.Map(numbered(17), func(text string) string {
		return text + strings.Repeat(".", wire.MaxRecordBytes-envelope.Overhead-len(text))
	})
	m.owner.share(largest...)
	m.owner.syncs(17, 0)
	m.enroll(ports.Reader).knows(largest...)
	refused(t, m.owner.Store.Update(t.Context(), func(tx ports.LocalTx) error {
		return replica.Sharing{}.Queue(t.Context(), tx, m.pool, [][]byte{[]byte(largest[0] + ".")})
	}), wire.ErrTooLarge)
}

func TestCutSyncLosesAndDuplicatesNothing(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*device){
		"append unsent":     func(d *device) { d.net.before = cutAt("append") },
		"append unanswered": func(d *device) { d.net.after = cutAt("append") },
		"pull unanswered":   func(d *device) { d.net.after = cutAt("pull") },
		"commit failed":     func(d *device) { d.book.failure = errCut },
	} {
		// With a rotation, a record that did get in must not be sealed again.
		for _, rotate := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				m := newTeam(t)
				m.owner.share("a", "b")
				cut(m.owner)
				if got := m.owner.sync(); !errors.Is(got.Err, errCut) || got.Outbox != 2 {
					t.Fatalf("outbox %d, error %v", got.Outbox, got.Err)
				}
				m.owner.reports(errCut)
				if rotate {
					m.owner.raw().Change(t, membership.Change{Action: membership.Rotate})
				}
				m.owner.book.failure = nil
				m.owner.share("c")
				m.owner.syncs(3, 0)
				m.owner.reports()
				m.enroll(ports.Reader).knows("a", "b", "c")
				m.logIsLinear(3)
			})
		}
	}
}

func TestStaleEpochSealsTheUnsentAgain(t *testing.T) {
	m := newTeam(t)
	raw, many := m.owner.raw(), numbered(wire.MaxRecords+2)
	m.owner.share(many...)
	rotate := func() error { raw.Change(t, membership.Change{Action: membership.Rotate}); return nil }
	m.owner.net.before, m.owner.net.after = once("append", rotate), once("append", rotate)
	m.owner.syncs(int64(len(many)), 0)
	m.owner.knows(many...)
	m.logIsLinear(len(many))
}

// Another process's append may land after this one has last pulled, and before
// a rotation that this one then learns of.
func TestEnvelopeIsSealedAgainOnlyAfterAPull(t *testing.T) {
	m := newTeam(t)
	must(t, m.newDevice().join(m.owner.invite(ports.Reader)))
	m.owner.share("once")
	m.owner.net.onClaims = func([]ports.PendingClaim) {
		other := m.deviceOn(m.owner.home, m.owner.database)
		other.net.after = cutAt("append")
		refused(t, other.sync().Err, errCut)
		m.owner.raw().Change(t, membership.Change{Action: membership.Rotate})
	}
	m.owner.syncs(1, 0)
	m.logIsLinear(1)
}

func TestWriterRotatesAfterADeviceLeaves(t *testing.T) {
	m := newTeam(t)
	bob, leaver := m.enroll(ports.Writer), m.enroll(ports.Reader)
	raw := leaver.raw()
	before := raw.Chain.Epoch
	bob.net.before = once("append", func() error {
		raw.Change(t, membership.Change{Action: membership.Remove, Subject: raw.Newcomer(), Role: ports.Removed})
		return nil
	})
	bob.share("not for the leaver")
	bob.syncs(1, 0)
	m.owner.syncs(0, 1)
	if m.owner.raw().Chain.Epoch == before {
		t.Error("the key is still the leaver's")
	}
	refused(t, leaver.sync().Err, wire.ErrRemoved)
}

func TestSyncsAtOnceShareTheWork(t *testing.T) {
	m := newTeam(t)
	bob, many := m.enroll(ports.Writer), numbered(2500)
	bob.share(many[:300]...)
	bob.syncs(300, 0)
	m.owner.share(many[300:]...)
	var pushed, pulled atomic.Int64
	var syncs errgroup.Group
	for range 3 {
		process := m.deviceOn(m.owner.home, m.owner.database)
		process.Applier = m.owner.book
		syncs.Go(func() error {
			results, err := process.Sync(t.Context(), nil)
			for _, result := range results {
				pushed.Add(result.Pushed)
				pulled.Add(result.Pulled)
				err = result.Err
			}
			return err
		})
	}
	must(t, syncs.Wait())
	if pushed.Load() != 2200 || pulled.Load() != 300 {
		t.Errorf("pushed %d and pulled %d in all", pushed.Load(), pulled.Load())
	}
	m.owner.knows(many...)
	m.logIsLinear(len(many))
}

func TestDevicesConvergeThroughCutsAndRotations(t *testing.T) {
	m := newTeam(t)
	devices, all := []*device{m.owner, m.enroll(ports.Writer), m.enroll(ports.Writer)}, numbered(60)
	raw, random := m.owner.raw(), rand.New(rand.NewPCG(1, 2))
	mishap := func(string) error {
		switch random.IntN(12) {
		case 0, 1:
			return errCut
		case 2:
			raw.Change(t, membership.Change{Action: membership.Rotate})
		}
		return nil
	}
	for _, text := range all {
		d := devices[random.IntN(len(devices))]
		d.net.before, d.net.after = mishap, mishap
		d.share(text)
		if err := d.sync().Err; err != nil {
			refused(t, err, errCut)
		}
		d.net.before, d.net.after = nil, nil
	}
	for _, d := range slices.Concat(devices, devices) {
		must(t, d.sync().Err)
	}
	for _, d := range devices {
		d.knows(all...)
		d.reports()
	}
	m.logIsLinear(len(all))
}

func TestStuckPoolBlocksNoOther(t *testing.T) {
	m := newTeam(t)
	second, err := m.owner.Create(t.Context(), m.founding("second"))
	must(t, err)
	m.owner.share("one")
	m.pool = second.Pool
	m.owner.share("two")
	// Whichever pool calls first is stuck until the other has sent its record.
	sent := make(chan struct{})
	var stuck atomic.Bool
	var release sync.Once
	m.owner.net.before = func(call string) error {
		if stuck.CompareAndSwap(false, true) {
			<-sent
			return errCut
		}
		if call == "append" {
			release.Do(func() { close(sent) })
		}
		return nil
	}
	results, err := m.owner.Sync(t.Context(), nil)
	must(t, err)
	refused(t, errors.Join(results[0].Err, results[1].Err), errCut)
	if pushed := results[0].Pushed + results[1].Pushed; pushed != 1 {
		t.Errorf("pushed %d", pushed)
	}
}

func TestPostponedOperationsWaitForAnUpgrade(t *testing.T) {
	m := newTeam(t)
	bob, later := m.enroll(ports.Reader), ports.Map(numbered(40), func(text string) string { return "future " + text })
	m.owner.share(append(later, "garbled", "plain")...)
	m.owner.syncs(42, 0)
	bob.syncs(0, 1)
	bob.reports(replica.ErrQuarantined, replica.ErrPostponed)
	bob.Build = "v2"
	bob.syncs(0, 0)
	bob.book.upgraded = true
	bob.syncs(0, 0) // the same build is not asked twice
	bob.Build = "v3"
	bob.syncs(0, 40)
	bob.knows(append(later, "plain")...)
	bob.reports(replica.ErrQuarantined)
}
