package replica_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func (d *device) id() string {
	self, err := replica.Self(d.t.Context(), d.Store, d.Keys)
	must(d.t, err)
	return string(self.DeviceID())
}

func (d *device) setRole(other *device, role ports.MemberRole) error {
	_, _, err := d.SetRole(d.t.Context(), d.pool.String(), other.id(), role)
	return err
}

func (d *device) hasCurrentMembers(want int) {
	d.t.Helper()
	if got := d.pools()[0].Members; got != want {
		d.t.Fatalf("the pool has %d members, want %d", got, want)
	}
}

func (d *device) rotates() {
	d.t.Helper()
	_, err := d.Rotate(d.t.Context(), d.pool.String())
	must(d.t, err)
}

func (d *device) leave() error {
	_, err := d.Leave(d.t.Context(), d.pool.String(), false)
	return err
}

func (d *device) export(renew bool) (kit ports.RecoveryKit, err error) {
	_, err = d.ExportRecovery(d.t.Context(), d.pool.String(), renew, func(exported ports.RecoveryKit) error {
		kit = exported
		return nil
	})
	return kit, err
}

func (d *device) isReminded(want bool) {
	d.t.Helper()
	if got, err := replica.Unexported(d.t.Context(), d.Store, d.Keys, d.pool); err != nil || got != want {
		d.t.Fatalf("the reminder is %v, with error %v", got, err)
	}
}

func TestRemovedDeviceReadsNothingNewAndItsMemoriesStay(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	bob.share("early")
	bob.syncs(1, 0)
	thief := bob.raw()
	must(t, m.owner.setRole(bob, ports.Removed))
	must(t, m.owner.setRole(bob, ports.Removed))
	m.owner.share("late")
	m.owner.syncs(1, 0)

	refused(t, bob.sync().Err, wire.ErrRemoved)
	bob.knows("early")
	bob.reports(wire.ErrRemoved)
	_, err := bob.writable("team")
	refused(t, err, wire.ErrRemoved)
	carol := m.enroll(ports.Reader)
	carol.knows("early", "late")
	carol.reports()

	// Not even with the relay's help.
	records, err := m.owner.raw().PullAll(t.Context())
	must(t, err)
	early, _ := envelope.Parse(records[0])
	late, _ := envelope.Parse(records[1])
	if stale, _ := envelope.Parse(thief.Seal(t, "x")[0]); late.Epoch == early.Epoch || stale.Epoch != early.Epoch {
		t.Error("the removal brought no new key")
	}
	must(t, bob.leave())
	bob.holds(0, 0)
	if results, err := bob.Sync(t.Context(), nil); err != nil || len(results) > 0 {
		t.Errorf("the pool came back: %v, %v", results, err)
	}
}

func TestRelayCannotBackdateARecordPastARemoval(t *testing.T) {
	m := newTeam(t)
	bob, carol := m.enroll(ports.Writer), m.enroll(ports.Reader)
	backdated := bob.raw().Seal(t, "false")
	bob.share("true")
	bob.syncs(1, 0)
	slipIn := func(page *ports.Page) {
		if len(page.Items) > 0 {
			page.Items = slices.Concat(backdated, page.Items)
			recount(page)
		}
	}
	// One device is shown it while the removal is hidden, and one after it.
	carol.net.onPull = slipIn
	carol.syncs(0, 2)
	must(t, m.owner.setRole(bob, ports.Removed))
	dave := m.newDevice()
	must(t, dave.join(m.owner.invite(ports.Reader)))
	must(t, m.owner.sync().Err)
	dave.net.onPull = slipIn
	dave.syncs(0, 1)
	carol.net.onPull = nil
	must(t, carol.sync().Err)
	for _, d := range []*device{carol, dave} {
		d.knows("true")
		d.reports(replica.ErrQuarantined)
	}
}

func TestInterruptedRemovalIsFinishedByASync(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"suspend", "pull", "extend"} {
		t.Run(call, func(t *testing.T) {
			m := newTeam(t)
			bob := m.enroll(ports.Writer)
			bob.share("early")
			bob.syncs(1, 0)
			m.owner.net.after = cutAt(call)
			refused(t, m.owner.setRole(bob, ports.Removed), errCut)
			bob.share("too late")
			if bob.sync().Err == nil {
				t.Error("the device still writes")
			}
			must(t, m.owner.sync().Err)
			m.owner.hasCurrentMembers(1)
			m.owner.knows("early")
			refused(t, bob.sync().Err, wire.ErrRemoved)
		})
	}
}

func TestOwnerLiftsAnAbandonedSuspension(t *testing.T) {
	m := newTeam(t)
	second, bob := m.enroll(ports.Owner), m.enroll(ports.Writer)
	second.net.after = cutAt("suspend")
	refused(t, second.setRole(bob, ports.Removed), errCut)
	refused(t, bob.sync().Err, wire.ErrSuspended)
	must(t, m.owner.setRole(second, ports.Writer))
	must(t, m.owner.setRole(bob, ports.Writer))
	second.syncs(0, 0)
	bob.syncs(0, 0)
}

func TestTwoOwnersRemoveAtOnce(t *testing.T) {
	m := newTeam(t)
	second, bob, carol := m.enroll(ports.Owner), m.enroll(ports.Writer), m.enroll(ports.Writer)
	var drafted, removing sync.WaitGroup
	drafted.Add(2)
	for owner, subject := range map[*device]*device{m.owner: bob, second: carol} {
		owner.net.before = once("extend", func() error {
			drafted.Done()
			drafted.Wait()
			return nil
		})
		removing.Go(func() {
			if err := owner.setRole(subject, ports.Removed); err != nil {
				t.Error(err)
			}
		})
	}
	removing.Wait()
	second.share("private")
	second.syncs(1, 0)
	m.owner.syncs(0, 1)
	m.owner.hasCurrentMembers(2)
}

func TestDeviceOfflineAcrossThreeRotationsCatchesUp(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	bob.share("sealed long ago")
	bob.net.before = cutAt("append")
	refused(t, bob.sync().Err, errCut)
	for _, note := range numbered(3) {
		m.owner.rotates()
		m.owner.share(note)
		m.owner.syncs(1, 0)
	}
	bob.syncs(1, 3)
	m.owner.syncs(0, 1)
	m.logIsLinear(4)
}

func TestRolesChangeWhatADeviceMayDo(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	refused(t, bob.setRole(m.owner, ports.Reader), wire.ErrRole)
	refused(t, m.owner.setRole(m.owner, ports.Writer), replica.ErrLastOwner)
	refused(t, m.owner.leave(), replica.ErrLastOwner)
	bob.share("as a writer")
	bob.syncs(1, 0)
	must(t, m.owner.setRole(bob, ports.Reader))
	bob.share("waits")
	refused(t, bob.sync().Err, wire.ErrRole)
	must(t, m.owner.setRole(bob, ports.Owner))
	bob.syncs(1, 0)

	m.owner.share("farewell")
	must(t, m.owner.leave())
	bob.share("after it")
	bob.syncs(1, 1)
	m.owner = bob
	m.enroll(ports.Reader).knows("as a writer", "waits", "farewell", "after it")
	_, _, err := bob.SetRole(t.Context(), "team", "bob", ports.Writer)
	refused(t, err, replica.ErrDeviceAmbiguous)
	_, _, err = bob.SetRole(t.Context(), "team", "nobody", ports.Writer)
	refused(t, err, replica.ErrDeviceUnknown)

	// The recovery key left with its keeper.
	bob.rotates()
	bob.isReminded(true)
}

func TestRecoveryKeyBringsThePoolBackOnce(t *testing.T) {
	m := newTeam(t)
	m.owner.share("kept")
	m.owner.syncs(1, 0)
	m.owner.isReminded(true)
	kit, err := m.owner.export(false)
	must(t, err)
	m.owner.isReminded(false)
	_, err = m.owner.export(false)
	refused(t, err, replica.ErrNoRecovery)
	m.owner.rotates()

	heir := m.newDevice()
	must(t, heir.Recover(t.Context(), kit, "heir"))
	must(t, heir.Recover(t.Context(), kit, "heir"))
	heir.syncs(0, 1)
	must(t, heir.setRole(m.owner, ports.Removed))
	heir.isReminded(true)
	refused(t, m.newDevice().Recover(t.Context(), kit, "thief"), replica.ErrRecoveryVoid)

	first, err := heir.export(false)
	must(t, err)
	second, err := heir.export(true)
	must(t, err)
	refused(t, m.newDevice().Recover(t.Context(), first, "thief"), replica.ErrRecoveryVoid)
	must(t, m.newDevice().Recover(t.Context(), second, "next"))
}

func TestBadWrapDoesNotDisarmTheRecoveryKey(t *testing.T) {
	m := newTeam(t)
	m.owner.share("kept")
	m.owner.syncs(1, 0)
	kit, err := m.owner.export(false)
	must(t, err)
	// The recovery key's wrap is the last thing before the signature.
	spoiler := m.enroll(ports.Writer).raw()
	rotation := spoiler.Draft(t, membership.Change{Action: membership.Rotate}).Bytes()
	signed := flipped(rotation[:len(rotation)-64], len(rotation)-65)
	spoilt, err := membership.ParseEntry(append(signed, wire.Sign(spoiler.Signer, "tarn/v1/entry", signed)...))
	must(t, err)
	must(t, spoiler.Extend(t.Context(), spoilt))

	heir := m.newDevice()
	must(t, heir.Recover(t.Context(), kit, "heir"))
	heir.share("new")
	heir.syncs(1, 1)
	m.owner.syncs(0, 1)
}

func TestRecoveryKeyReadsOnlyTheChain(t *testing.T) {
	m := newTeam(t)
	kit, err := m.owner.export(false)
	must(t, err)
	key := m.owner.raw()
	key.Identity = membership.NewIdentity(membership.Secret(kit.Seed))
	_, err = key.PullAll(t.Context())
	refused(t, err, wire.ErrNotMember)
}

func TestLostDatabaseRefillsByASync(t *testing.T) {
	m := newTeam(t)
	m.owner.share("kept")
	m.owner.syncs(1, 0)
	again := m.deviceOn(m.owner.home, ports.SQLiteURL(filepath.Join(t.TempDir(), "new.db")))
	again.syncs(0, 1)
	again.share("new")
	again.syncs(1, 0)
	m.logIsLinear(2)

	// Another key has no business with the pool.
	must(t, os.Remove(filepath.Join(m.owner.home.ConfigDir, "device.key")))
	other := m.deviceOn(m.owner.home, ports.SQLiteURL(filepath.Join(t.TempDir(), "other.db")))
	if results, err := other.Sync(t.Context(), nil); err != nil || len(results) > 0 {
		t.Errorf("another key synced: %v, %v", results, err)
	}
}

func TestBothHistoriesOfAClonedDeviceCount(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	bob.share("before")
	bob.syncs(1, 0)
	clone := m.deviceOn(bob.home, ports.SQLiteURL(filepath.Join(t.TempDir(), "clone.db")))
	clone.syncs(0, 1)
	for text, d := range map[string]*device{"original": bob, "clone": clone} {
		d.share(text)
		d.net.before = cutAt("append") // so each seals its record after the same one
		refused(t, d.sync().Err, errCut)
	}
	bob.syncs(1, 0)
	clone.syncs(1, 1)
	m.owner.syncs(0, 3)
	must(t, m.owner.setRole(bob, ports.Reader)) // its manifest must name both heads
	m.enroll(ports.Reader).knows("before", "original", "clone")
}

func send(t *testing.T, d *relaytest.Device, target wire.Target, body []byte) error {
	_, err := d.Sign(target, body).Send(t.Context())
	return err
}

func TestOnlyAnOwnerSuspends(t *testing.T) {
	m := newTeam(t)
	owner, bob := m.owner.raw(), m.enroll(ports.Writer).raw()
	refused(t, send(t, bob, wire.SuspendTarget(m.pool, owner.Key(), true), nil), wire.ErrRole)
	refused(t, send(t, owner, wire.SuspendTarget(m.pool, owner.Key(), true), nil), wire.ErrMalformed)
	must(t, send(t, owner, wire.SuspendTarget(m.pool, bob.Key(), true), nil))
	refused(t, send(t, bob, wire.SuspendTarget(m.pool, bob.Stranger().Key(), false), nil), wire.ErrSuspended)
	graft := ports.Graft{Entries: [][]byte{bob.Draft(t, membership.Change{Action: membership.Rotate}).Bytes()}}
	refused(t, send(t, bob, wire.HealChainTarget(m.pool, false), wire.EncodeGraft(graft)), wire.ErrSuspended)
}
