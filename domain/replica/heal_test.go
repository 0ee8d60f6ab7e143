package replica_test

import (
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func (d *device) heals() {
	d.t.Helper()
	if got := d.sync(); got.Err != nil || !got.Healed || got.Outbox != 0 {
		d.t.Fatalf("healed %v, outbox %d, error %v", got.Healed, got.Outbox, got.Err)
	}
}

func (d *device) relocate(url, grant string, replace bool) error {
	_, err := d.Relocate(d.t.Context(), replica.Relocation{Pool: d.pool.String(), Relay: ports.RelayAddress{URL: url}, Grant: grant, Replace: replace})
	return err
}

func (d *device) switches(entries int64) {
	d.t.Helper()
	if dropped, err := d.SwitchBranch(d.t.Context(), d.pool); err != nil || dropped != entries {
		d.t.Fatalf("gave up %d entries, want %d; error %v", dropped, entries, err)
	}
}

func TestReaderWhoJoinedLaterHealsForAnAbsentAuthor(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	backup := m.backup()
	m.owner.share("lost")
	m.owner.syncs(1, 0)
	m.owner.rotates()
	carol := m.enroll(ports.Reader)

	bob.net.moved, carol.net.moved, m.owner.net.moved = backup, backup, backup
	bob.share("meanwhile")
	bob.syncs(1, 0)
	carol.net.before = cutAt("heal")
	refused(t, carol.sync().Err, errCut)
	carol.heals()
	carol.syncs(0, 0)
	bob.syncs(0, 1)
	m.owner.heals()
	for _, d := range []*device{m.owner, bob, carol} {
		d.knows("lost", "meanwhile")
		d.reports()
	}
}

func TestHealingBringsBackARemoval(t *testing.T) {
	m := newTeam(t)
	bob, carol := m.enroll(ports.Writer), m.enroll(ports.Reader)
	backup := m.backup()
	bob.share("counts")
	bob.syncs(1, 0)
	must(t, m.owner.setRole(bob, ports.Removed))

	bob.net.moved, carol.net.moved, m.owner.net.moved = backup, backup, backup
	bob.share("does not")
	bob.heals()
	carol.syncs(0, 2)
	m.owner.heals()
	carol.syncs(0, 0)
	carol.knows("counts")
	m.owner.knows("counts")
	refused(t, bob.sync().Err, wire.ErrRemoved)
	must(t, m.owner.sync().Err)
}

func TestRelayThatKeepsNothingEndsTheSync(t *testing.T) {
	m := newTeam(t)
	m.owner.share("a")
	m.owner.syncs(1, 0)
	m.owner.net.onPull = func(page *ports.Page) { *page = ports.Page{Heads: ports.Heads{Chain: page.Heads.Chain}} }
	m.owner.net.onChain = func(page *ports.Page) { page.Heads.Log = ports.Cursor{} }
	refused(t, m.owner.sync().Err, replica.ErrRolledBack)
}

func TestAnyMemberWithAGrantRelocates(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Reader)
	many := numbered(wire.MaxRecords + 1)
	m.owner.share(many...)
	m.owner.syncs(int64(len(many)), 0)
	must(t, bob.sync().Err)
	next := relaytest.Start(t)

	bob.net.moved = map[string]string{m.relay.URL: next.URL}
	refused(t, bob.sync().Err, replica.ErrRolledBack)
	bob.net.moved = nil
	refused(t, bob.relocate(next.URL, "", false), replica.ErrGrantNeeded)
	refused(t, bob.relocate(next.URL, m.relay.Grant(t).Code(), false), wire.ErrGrantUnknown)
	bob.syncs(0, 0)

	must(t, bob.relocate(next.URL, next.Grant(t).Code(), false))
	bob.heals()
	must(t, m.owner.relocate(next.URL, "", false))
	m.owner.share("there")
	m.owner.syncs(1, 0)
	bob.syncs(0, 1)
	m.enroll(ports.Reader).knows(append(many, "there")...)
}

func TestRelayTakesNoFalseHealing(t *testing.T) {
	m := newTeam(t)
	reader, writer, owner := m.enroll(ports.Reader).raw(), m.enroll(ports.Writer).raw(), m.owner.raw()
	heal := func(records ...[]byte) error {
		return send(t, reader, wire.HealLogTarget(m.pool), wire.AppendFrames(nil, records))
	}
	sound := owner.Seal(t, "sound")[0]
	record, _ := envelope.Parse(sound)
	forgetBy := func(d *relaytest.Device) []byte {
		forget, err := envelope.Seal(d.Signer, envelope.NewKey(record.Epoch, [32]byte{}), envelope.Header{Pool: m.pool, Forgets: []ports.RecordID{record.ID}}, nil)
		must(t, err)
		return forget.Bytes()
	}
	refused(t, heal(flipped(sound, len(sound)-1)), wire.ErrNotAuthor)
	refused(t, heal(reader.Seal(t, "false")...), wire.ErrNotAuthor)
	refused(t, heal(record.WithoutBody()), wire.ErrMalformed)
	refused(t, heal(forgetBy(writer), record.WithoutBody()), wire.ErrMalformed)
	refused(t, send(t, reader.Stranger(), wire.HealLogTarget(m.pool), wire.AppendFrames(nil, [][]byte{sound})), wire.ErrNotMember)
	m.logIsLinear(0)
	must(t, heal(forgetBy(owner), record.WithoutBody()))

	rotation := wire.EncodeGraft(ports.Graft{Entries: [][]byte{owner.Draft(t, membership.Change{Action: membership.Rotate}).Bytes()}})
	refused(t, send(t, reader.Stranger(), wire.HealChainTarget(m.pool, false), rotation), wire.ErrNotMember)
	must(t, send(t, reader, wire.HealChainTarget(m.pool, false), rotation))
}

// fork leaves the owner on one branch, and a second owner, a writer and a
// newcomer on a longer one, which the relay has.
func (m *team) fork() (second, writer, newcomer *device) {
	second, writer = m.enroll(ports.Owner), m.enroll(ports.Writer)
	first := m.owner
	first.net.moved = m.backup()
	first.rotates()
	first.share("winning")
	first.syncs(1, 0)
	first.net.moved = nil

	m.owner = second
	second.rotates()
	second.rotates()
	newcomer, m.owner = m.enroll(ports.Reader), first
	writer.share("losing")
	writer.syncs(1, 0)
	second.syncs(0, 1)
	return second, writer, newcomer
}

func TestForkIsSettledByAnOwnerWithAGrant(t *testing.T) {
	m := newTeam(t)
	second, writer, newcomer := m.fork()
	m.owner.share("waits")
	m.owner.net.before = once("append", func() error { t.Error("the device pushed"); return nil })
	refused(t, m.owner.sync().Err, replica.ErrFork)
	m.owner.net.before = nil
	grant := m.relay.Grant(t).Code()
	refused(t, m.owner.relocate(m.relay.URL, grant, false), replica.ErrFork)
	refused(t, m.owner.relocate(m.relay.URL, "", true), replica.ErrGrantNeeded)
	must(t, m.owner.relocate(m.relay.URL, grant, true))
	must(t, m.owner.relocate(m.relay.URL, grant, true))
	m.owner.heals()

	refused(t, second.relocate(m.relay.URL, grant, true), wire.ErrGrantUsed)
	refused(t, writer.relocate(m.relay.URL, m.relay.Grant(t).Code(), true), wire.ErrRole)
	for _, d := range []*device{second, writer, newcomer} {
		refused(t, d.sync().Err, replica.ErrFork)
	}
	_, err := newcomer.SwitchBranch(t.Context(), m.pool)
	refused(t, err, replica.ErrFork)
	second.switches(3)
	second.knows()
	second.switches(0)
	writer.switches(3)
	must(t, writer.sync().Err)
	for _, d := range []*device{second, m.owner} {
		must(t, d.sync().Err)
		d.knows("winning", "waits", "losing")
		d.hasMembers(3)
	}
	_, err = newcomer.Leave(t.Context(), "team", true)
	must(t, err)
	must(t, newcomer.join(m.owner.invite(ports.Reader)))
	must(t, m.owner.sync().Err)
	newcomer.syncs(0, 3)
}

func TestSwitchingBranchesRepeatsOwnRemovals(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Writer)
	backup := m.backup()
	must(t, m.owner.setRole(bob, ports.Removed))
	bob.net.moved, m.owner.net.moved = backup, backup
	bob.rotates()
	m.owner.share("secret")
	refused(t, m.owner.sync().Err, replica.ErrFork)
	m.owner.switches(1)
	m.owner.syncs(1, 0)
	refused(t, bob.sync().Err, wire.ErrRemoved)
}

func TestMoveCarriesAChainThatIsReplacedUnderIt(t *testing.T) {
	t.Parallel()
	shard := ports.ShardConfig{Name: "east", Roles: []ports.Role{ports.RolePool}, DatabaseConfig: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}}
	m := &team{t: t, db: testdb.SQLite.URL(t)}
	databases := ports.RelayDatabases{Control: ports.DatabaseConfig{URL: m.db}, Shards: []ports.ShardConfig{shard}}
	m.relay = relaytest.StartWith(t, relaytest.Options{Databases: databases})
	m.found()
	second, _, newcomer := m.fork()
	outsider := newcomer.raw()
	must(t, m.relay.Shards.Register(t.Context(), []ports.ShardName{shard.Name}))

	replace := once("", func() error { return m.owner.relocate(m.relay.URL, m.relay.Grant(t).Code(), true) })
	m.relay.Move(t, move.Order{Pool: &m.pool, Destination: shard.Name}, func(done, _ int64) {
		if done > 0 {
			must(t, replace(""))
		}
	})
	m.owner.heals()
	m.owner.rotates()
	second.switches(3)
	second.syncs(0, 1)
	_, err := outsider.PullAll(t.Context())
	refused(t, err, wire.ErrNotMember)
}
