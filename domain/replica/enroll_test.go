package replica_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func (d *device) holds(pools, recoveryKeys int) {
	d.t.Helper()
	files, err := filepath.Glob(filepath.Join(d.home.ConfigDir, "recovery-*"))
	if err != nil || len(d.pools()) != pools || len(files) != recoveryKeys {
		d.t.Fatalf("%d pools and %d recovery keys (%v), want %d and %d", len(d.pools()), len(files), err, pools, recoveryKeys)
	}
}

func (d *device) hasMembers(count int) {
	d.t.Helper()
	if got := len(d.raw().Chain.Members()); got != count {
		d.t.Fatalf("the chain has %d members, want %d", got, count)
	}
}

func (d *device) writable(nameOrID string) (pool ports.PoolID, err error) {
	err = d.Store.View(d.t.Context(), func(view ports.LocalView) error {
		pool, err = replica.Sharing{}.WritablePool(d.t.Context(), view, nameOrID)
		return err
	})
	return pool, err
}

func TestInterruptedCreationIsFinished(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"request", "answer"} {
		for _, finisher := range []string{"create", "sync"} {
			t.Run(lost+" lost, then "+finisher, func(t *testing.T) {
				m := newRelay(t)
				d, founding := m.newDevice(), m.founding("team")
				if lost == "request" {
					d.net.before = cutAt("create")
				} else {
					d.net.after = cutAt("create")
				}
				_, err := d.Create(t.Context(), founding)
				refused(t, err, errCut)
				_, err = d.writable("team")
				refused(t, err, replica.ErrPoolPending)

				m.pool = d.pools()[0].Pool
				if finisher == "sync" {
					d.syncs(0, 0)
				} else {
					_, err = d.Create(t.Context(), founding)
					must(t, err)
				}
				if pool, err := d.writable("team"); err != nil || pool != m.pool {
					t.Fatalf("the name stands for %s, %v", pool, err)
				}
				_, err = d.Create(t.Context(), founding)
				must(t, err)
				d.holds(1, 1)
			})
		}
	}
}

func TestRefusedGrantLeavesNothing(t *testing.T) {
	m := newRelay(t)
	d, used, unknown, missing := m.newDevice(), m.founding("team"), m.founding("team"), m.founding("team")
	_, err := m.newDevice().Create(t.Context(), used)
	must(t, err)
	unknown.Grant, missing.Grant = wire.NewGrant().Code(), ""
	for founding, want := range map[replica.Founding]error{used: wire.ErrGrantUsed, unknown: wire.ErrGrantUnknown, missing: replica.ErrGrantNeeded} {
		_, err := d.Create(t.Context(), founding)
		refused(t, err, want)
		d.holds(0, 0)
	}

	d.net.before = cutAt("create")
	_, err = d.Create(t.Context(), used)
	refused(t, err, errCut)
	m.pool = d.pools()[0].Pool
	refused(t, d.sync().Err, wire.ErrGrantUsed)
	d.holds(0, 0)
}

func TestWaitingSponsorAndNewcomerMeet(t *testing.T) {
	m := newTeam(t)
	invitation, bob := m.owner.invite(ports.Reader), m.newDevice()
	m.owner.net.after = cutAt("extend")
	must(t, bob.join(invitation))
	var waits errgroup.Group
	waits.Go(func() error { return bob.AwaitAdmission(t.Context(), m.pool) })
	newcomer, err := m.owner.AwaitNewcomer(t.Context(), invitation)
	must(t, err)
	must(t, waits.Wait())
	if pool := bob.pools()[0]; newcomer.Name != "bob" || newcomer.Key != pool.Device || pool.Role != ports.Reader || pool.Name != "team" || pool.Members != 2 {
		t.Fatalf("%+v joined, and sees %+v", newcomer, pool)
	}
	_, err = bob.writable("team")
	refused(t, err, wire.ErrRole)
	_, err = bob.Invite(t.Context(), "team", ports.Reader)
	refused(t, err, wire.ErrRole)
}

func TestWaitingSponsorSeesAnotherProcessAdmit(t *testing.T) {
	m := newTeam(t)
	invitation := m.owner.invite(ports.Writer)
	must(t, m.newDevice().join(invitation))
	m.deviceOn(m.owner.home, m.owner.database).syncs(0, 0)
	if newcomer, err := m.owner.AwaitNewcomer(t.Context(), invitation); err != nil || newcomer.Name != "bob" {
		t.Fatalf("got %+v, %v", newcomer, err)
	}
	m.owner.hasMembers(2)
}

func TestRefusedInvitationSaysWhyAndLeavesNothing(t *testing.T) {
	m := newTeam(t)
	used, expired, d := m.owner.invite(ports.Writer), m.owner.invite(ports.Writer), m.newDevice()
	must(t, m.newDevice().join(used))
	refused(t, d.join(used), wire.ErrInvitationUsed)
	refused(t, d.join(replica.Invitation{Code: used.Code[:len(used.Code)-1]}), wire.ErrInvitationMalformed)
	refused(t, d.join(replica.Invitation{Code: membership.NewInvitation(m.relay.URL, m.pool).Code()}), wire.ErrInvitationUnknown)
	m.relay.Clock.Advance(25 * time.Hour)
	refused(t, d.join(expired), wire.ErrInvitationExpired)
	d.holds(0, 0)
}

func TestRefusedInvitationKeepsAnEarlierClaim(t *testing.T) {
	m := newTeam(t)
	bob := m.newDevice()
	must(t, bob.join(m.owner.invite(ports.Writer)))
	refused(t, bob.join(replica.Invitation{Code: membership.NewInvitation(m.relay.URL, m.pool).Code()}), wire.ErrInvitationUnknown)
	m.owner.syncs(0, 0)
	if got := bob.sync(); got.Err != nil || got.State != ports.ReplicaActive {
		t.Fatalf("the device is %s, %v", got.State, got.Err)
	}
}

func TestSponsorGoesByItsOwnExpiry(t *testing.T) {
	m := newTeam(t)
	invitation, bob := m.owner.invite(ports.Writer), m.newDevice()
	must(t, bob.join(invitation))
	m.owner.clock.Advance(25 * time.Hour) // the relay still offers the claim
	_, err := m.owner.AwaitNewcomer(t.Context(), invitation)
	refused(t, err, wire.ErrInvitationExpired)
	m.owner.hasMembers(1)

	m.relay.Clock.Advance(25 * time.Hour)
	refused(t, bob.sync().Err, wire.ErrInvitationExpired)
	bob.holds(0, 0)
}

func TestRelayCannotInventAMember(t *testing.T) {
	m := newTeam(t)
	must(t, m.newDevice().join(m.owner.invite(ports.Writer)))
	forged, err := membership.NewInvitation(m.relay.URL, m.pool).Claim(m.relay.Device(t).Newcomer())
	must(t, err)
	m.owner.net.onClaims = func(claims []ports.PendingClaim) { claims[0].Claim = forged }
	m.owner.share("goes out all the same")
	if got := m.owner.sync(); got.Pushed != 1 {
		t.Errorf("pushed %d", got.Pushed)
	}
	m.owner.reports(replica.ErrClaimInvalid)
	m.owner.hasMembers(1)
	m.owner.syncs(0, 0)
}

func TestDatabaseCannotRaiseAnInvitedRole(t *testing.T) {
	m := newTeam(t)
	must(t, m.newDevice().join(m.owner.invite(ports.Reader)))
	_, err := testdb.Raw(t, m.owner.database).ExecContext(t.Context(), "UPDATE replica_invites SET role = 'owner'")
	must(t, err)
	refused(t, m.owner.sync().Err, replica.ErrClaimInvalid)
	m.owner.hasMembers(1)
}

func TestPoolsOfOneNameStayUsable(t *testing.T) {
	m := newTeam(t)
	second, err := m.owner.Create(t.Context(), m.founding("team"))
	must(t, err)
	_, err = m.owner.writable("team")
	refused(t, err, replica.ErrPoolAmbiguous)
	for _, pool := range m.owner.pools() {
		if found, err := m.owner.writable(pool.Handle); err != nil || found != pool.Pool || second.Pool == m.pool {
			t.Errorf("%s stands for %s, %v", pool.Handle, found, err)
		}
	}
	if hint := ports.Classify(err).Hint; !strings.Contains(hint, m.pool.String()) || !strings.Contains(hint, second.Pool.String()) {
		t.Errorf("the hint lacks an ID: %s", hint)
	}
}

func TestLostOrForeignKeyIsNoNewIdentity(t *testing.T) {
	m := newTeam(t)
	known, keyPath := m.owner.pools()[0].Device, filepath.Join(m.owner.home.ConfigDir, "device.key")
	expect := func(want error) {
		t.Helper()
		_, err := m.owner.Sync(t.Context(), nil)
		refused(t, err, want)
		_, err = m.owner.Create(t.Context(), m.founding("another"))
		refused(t, err, want)
		status, err := replica.Inspect(t.Context(), m.owner.Store, m.owner.Keys)
		must(t, err)
		refused(t, status.KeyProblem, want)
		if status.Device != known {
			t.Fatal("the device has changed")
		}
	}
	must(t, os.Rename(keyPath, keyPath+".away"))
	expect(replica.ErrKeyLost)
	_, err := m.owner.Keys.DeviceSeed()
	refused(t, err, ports.ErrKeyMissing)
	_, err = m.owner.Keys.EnsureDeviceSeed()
	must(t, err)
	expect(replica.ErrKeyMismatch)
	must(t, os.Rename(keyPath+".away", keyPath))
	m.owner.syncs(0, 0)
}

func TestLostDatabaseRefills(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	bob.share("before")
	bob.syncs(1, 0)
	again := m.deviceOn(bob.home, testdb.SQLite.URL(t))
	must(t, again.join(m.owner.invite(ports.Writer)))
	again.share("after")
	again.syncs(1, 1)
	again.knows("before", "after")
	m.logIsLinear(2)
}

func TestARevokedInvitationEndsItsClaimantsWait(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"nothing", "request", "answer"} {
		t.Run(lost+" lost", func(t *testing.T) {
			m := newTeam(t)
			invitation, kept, bob := m.owner.invite(ports.Writer), m.owner.invite(ports.Reader), m.newDevice()
			must(t, bob.join(invitation))
			switch lost {
			case "request":
				m.owner.net.before = cutAt("revoke")
			case "answer":
				m.owner.net.after = cutAt("revoke")
			}
			revoked, err := m.owner.Revoke(t.Context(), "team", invitation.Code)
			must(t, err)
			open, err := m.owner.Invitations(t.Context(), m.pool)
			must(t, err)
			if revoked.ID != invitation.ID || revoked.Told != (lost == "nothing") || len(open) != 1 || open[0].ID != kept.ID {
				t.Fatalf("%+v leaves %+v", revoked, open)
			}
			if !revoked.Told {
				m.owner.syncs(0, 0)
			}
			refused(t, bob.sync().Err, wire.ErrInvitationRevoked)
			bob.holds(0, 0)
			refused(t, m.newDevice().join(invitation), wire.ErrInvitationRevoked)
			m.owner.hasMembers(1)
		})
	}
}

func TestARevocationOvertakesAnAdmissionUnderWay(t *testing.T) {
	m := newTeam(t)
	invitation := m.owner.invite(ports.Writer)
	must(t, m.newDevice().join(invitation))
	m.owner.net.before = once("extend", func() error {
		_, err := m.owner.Revoke(t.Context(), "team", string(invitation.ID))
		return err
	})
	refused(t, m.owner.sync().Err, replica.ErrClaimInvalid)
	m.owner.hasMembers(1)
}
