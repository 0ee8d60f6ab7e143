package replica_test

import (
	"slices"
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func flipped(raw []byte, at int) []byte {
	raw = slices.Clone(raw)
	raw[at] ^= 1
	return raw
}

// recount makes the heads of a log's only page agree with its items, as a
// careful liar would.
func recount(page *ports.Page) {
	var end ports.Cursor
	for _, raw := range page.Items {
		record, _ := envelope.Parse(raw)
		end = wire.Advance(end, record.ID)
	}
	page.Heads.Log, page.Digest = end, end.Digest
}

func TestNothingFalseIsApplied(t *testing.T) {
	t.Parallel()
	quarantine, gap := replica.ErrQuarantined, replica.ErrGap
	replace := func(with func(m *team, middle []byte) []byte) func(*team, *ports.Page) {
		return func(m *team, page *ports.Page) { page.Items[1] = with(m, page.Items[1]) }
	}
	slipIn := func(forge func(m *team) []byte) func(*team, *ports.Page) {
		return func(m *team, page *ports.Page) {
			page.Items = append(page.Items, forge(m))
			recount(page)
		}
	}
	for name, test := range map[string]struct {
		lie      func(*team, *ports.Page)
		applied  []string
		problems []*ports.Error
	}{
		"altered body": {replace(func(_ *team, raw []byte) []byte { return flipped(raw, len(raw)-1) }), []string{"a", "c"}, []*ports.Error{quarantine}},
		"altered time": {replace(func(_ *team, raw []byte) []byte { return flipped(raw, 90) }), []string{"a", "c"}, []*ports.Error{gap, quarantine}},
		"no envelope":  {replace(func(*team, []byte) []byte { return []byte("junk") }), []string{"a", "c"}, []*ports.Error{gap, quarantine}},
		"empty frame":  {replace(func(*team, []byte) []byte { return []byte{} }), []string{"a", "c"}, []*ports.Error{gap, quarantine}},
		"dropped body": {replace(func(_ *team, raw []byte) []byte {
			record, _ := envelope.Parse(raw)
			return record.WithoutBody()
		}), []string{"a", "c"}, []*ports.Error{quarantine}},
		"dropped record": {func(_ *team, page *ports.Page) {
			page.Items = slices.Delete(page.Items, 1, 2)
			recount(page)
		}, []string{"a", "c"}, []*ports.Error{gap}},
		"damaged copy, then sound ones": {func(_ *team, page *ports.Page) {
			sound := page.Items[1]
			page.Items[1] = flipped(sound, len(sound)-1)
			page.Items = append(page.Items, sound, sound, page.Items[1])
			recount(page)
		}, []string{"a", "b", "c"}, nil},
		"reordered": {func(_ *team, page *ports.Page) { slices.Reverse(page.Items) }, nil, []*ports.Error{replica.ErrLogDamaged}},
		"too many":  {func(_ *team, page *ports.Page) { page.Heads.Log.Seq-- }, nil, []*ports.Error{replica.ErrLogDamaged}},
		"withheld":  {func(_ *team, page *ports.Page) { page.Items = nil }, nil, []*ports.Error{replica.ErrWithheld}},
		"another pool's": {slipIn(func(m *team) []byte {
			raw := m.owner.raw()
			raw.Pool = ports.PoolID{1}
			return raw.Seal(m.t, "false")[0]
		}), []string{"a", "b", "c"}, []*ports.Error{quarantine}},
		"a stranger's, with the key": {slipIn(func(m *team) []byte {
			raw := m.owner.raw()
			raw.Identity = membership.NewIdentity(membership.NewSecret())
			return raw.Seal(m.t, "false")[0]
		}), []string{"a", "b", "c"}, []*ports.Error{quarantine}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			bob := m.enroll(ports.Reader)
			m.owner.share("a", "b", "c")
			m.owner.syncs(3, 0)
			bob.net.onPull = func(page *ports.Page) { test.lie(m, page) }
			if got := bob.sync(); (got.Err == nil) != (test.applied != nil) {
				t.Errorf("the sync's error is %v", got.Err)
			}
			bob.knows(test.applied...)
			bob.reports(test.problems...)
			if test.applied == nil {
				bob.net.onPull = nil
				bob.syncs(0, 3)
			}
		})
	}
}

func TestReaderCannotWriteWithTheRelaysHelp(t *testing.T) {
	m := newTeam(t)
	forged := m.enroll(ports.Reader).raw().Seal(t, "false")
	m.owner.share("true")
	m.owner.net.onPull = func(page *ports.Page) {
		page.Items = append(page.Items, forged...)
		recount(page)
	}
	m.owner.syncs(1, 0)
	m.owner.knows("true")
	m.owner.reports(replica.ErrQuarantined)
}

func TestMemberCannotSignAsAnother(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Reader)
	impostor := bob.raw()
	owner := m.owner.raw().Key()
	impostor.Signer = slices.Concat(impostor.Signer[:32], owner[:]) // its own secret, under the owner's name
	m.owner.share("true")
	m.owner.net.onPull = func(page *ports.Page) {
		page.Items = append(page.Items, impostor.Seal(t, "false")...)
		recount(page)
	}
	m.owner.syncs(1, 0)
	m.owner.knows("true")
}

func TestMalformedEnvelopeHoldsUpNoLaterPage(t *testing.T) {
	m := newTeam(t)
	bob, many := m.enroll(ports.Reader), numbered(wire.MaxRecords+1)
	m.owner.share(many...)
	m.owner.syncs(int64(len(many)), 0)
	bob.net.onPull = func(page *ports.Page) {
		if len(page.Items) > 1 {
			page.Items[0] = flipped(page.Items[0], 0)
		}
	}
	bob.syncs(0, wire.MaxRecords)
	bob.knows(many[1:]...)
	bob.syncs(0, 0)
}

func TestOwnRecordThatReturnsDamagedIsSentAnew(t *testing.T) {
	m := newTeam(t)
	m.owner.share("a")
	m.owner.net.onPull = func(page *ports.Page) { page.Items[0] = flipped(page.Items[0], len(page.Items[0])-1) }
	if got := m.owner.sync(); got.Outbox != 1 {
		t.Errorf("the outbox has %d", got.Outbox)
	}
	m.owner.reports(replica.ErrWithheld, replica.ErrQuarantined)
	m.owner.net.onPull = nil
	m.owner.syncs(1, 0)
}

func TestAcknowledgedRecordStaysUntilItReturns(t *testing.T) {
	m := newTeam(t)
	m.owner.share("a")
	m.owner.net.onPull = func(page *ports.Page) { *page = ports.Page{Heads: ports.Heads{Chain: page.Heads.Chain}} }
	refused(t, m.owner.sync().Err, replica.ErrWithheld)
	m.owner.net.onPull = nil
	m.owner.syncs(1, 0)
	m.logIsLinear(1)
}

func TestUnsignedChainEntryIsRefused(t *testing.T) {
	m := newTeam(t)
	bob := m.enroll(ports.Reader)
	m.enroll(ports.Reader)
	for _, lie := range []func(*ports.Page){
		func(page *ports.Page) { page.Items[0] = flipped(page.Items[0], 200) },
		func(page *ports.Page) { page.Items = nil },
	} {
		bob.net.onChain = lie
		if got := bob.sync(); got.Members != 2 {
			t.Errorf("the device sees %d members", got.Members)
		}
		bob.reports(replica.ErrChainInvalid)
	}
}

func TestRelayCannotReplayAnInvitation(t *testing.T) {
	m := newTeam(t)
	var used ports.PendingClaim
	m.owner.net.onClaims = func(claims []ports.PendingClaim) { used = claims[0] }
	must(t, m.owner.setRole(m.enroll(ports.Writer), ports.Removed))

	// Under its own offer it is passed over, and under an open one it does not verify.
	must(t, m.newDevice().join(m.owner.invite(ports.Owner)))
	m.owner.net.onClaims = func(claims []ports.PendingClaim) { claims[0] = used }
	m.owner.syncs(0, 0)
	m.owner.net.onClaims = func(claims []ports.PendingClaim) { claims[0].Claim = used.Claim }
	refused(t, m.owner.sync().Err, replica.ErrClaimInvalid)
	m.owner.hasCurrentMembers(1)
}
