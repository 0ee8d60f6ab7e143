package conformance

import (
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// inReplicaTx runs test in one transaction of a fresh instance database.
func inReplicaTx(t *testing.T, test func(t *testing.T, tx ports.LocalTx)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		succeeds(t, engine.Open(t, ports.RoleLocal).Local().Update(t.Context(), func(tx ports.LocalTx) error {
			test(t, tx)
			return nil
		}))
	})
}

var someMoment = time.UnixMilli(1_800_000_000_123).UTC()

func bytesOf(texts ...string) [][]byte {
	return ports.Map(texts, func(text string) []byte { return []byte(text) })
}

func TestReplicasAreStoredWhole(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx := t.Context()
		failsWith(t, errorOf(tx.Replicas().Get(ctx, firstPool)), ports.ErrNoRow)
		bare := ports.Replica{Pool: secondPool, State: ports.ReplicaJoining, Request: []byte("claim")}
		full := ports.Replica{
			Pool: firstPool, Device: ports.PublicKey{1}, Name: awkwardLabel, Relay: ports.RelayAddress{URL: "http://relay", AllowHTTP: true},
			State: ports.ReplicaActive, Role: ports.Owner, Voucher: ports.PublicKey{2}, Request: []byte{0, 255},
			Chain: ports.ChainHead{Length: 3, Hash: ports.Hash{4}}, Cursor: ports.Cursor{Seq: 1 << 40, Digest: ports.Hash{5}},
			OwnHead: ports.RecordID{6}, SyncedAt: someMoment, Problem: &ports.Error{Code: "code", Message: awkwardLabel, Hint: "\x00hint"},
		}
		succeeds(t, tx.ReplicaWriter().Put(ctx, bare), tx.ReplicaWriter().Put(ctx, full))
		yields(t, []ports.Replica{bare, full})(tx.Replicas().List(ctx))

		bare.Pool, full.Pool = firstPool, secondPool
		succeeds(t, tx.ReplicaWriter().Put(ctx, bare), tx.ReplicaWriter().Put(ctx, full))
		yields(t, bare)(tx.Replicas().Get(ctx, firstPool))
		yields(t, full)(tx.Replicas().Get(ctx, secondPool))
	})
}

func TestDeletingAReplicaClearsOnlyItsPool(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx := t.Context()
		for _, pool := range []ports.PoolID{firstPool, secondPool} {
			succeeds(t,
				tx.ReplicaWriter().Put(ctx, ports.Replica{Pool: pool, Request: []byte{1}}),
				tx.RosterWriter().AddEntries(ctx, pool, 0, bytesOf("genesis")),
				tx.RosterWriter().PutPeers(ctx, pool, []ports.Peer{{Name: "ada"}}),
				tx.ArchiveWriter().Put(ctx, pool, []ports.ArchivedRecord{archived(1, ports.StandingApplied)}),
				tx.OutboxWriter().Add(ctx, pool, bytesOf("operation")),
				tx.InviteWriter().Add(ctx, pool, ports.Invite{SealedKey: []byte{1}}),
			)
		}
		succeeds(t, tx.ReplicaWriter().Delete(ctx, firstPool))
		failsWith(t, errorOf(tx.Replicas().Get(ctx, firstPool)), ports.ErrNoRow)
		succeeds(t, errorOf(tx.Replicas().Get(ctx, secondPool)))
		for pool, want := range map[ports.PoolID]int{firstPool: 0, secondPool: 1} {
			yields(t, want)(lengthOf(tx.Rosters().Entries(ctx, pool, 0)))
			yields(t, want)(lengthOf(tx.Rosters().Peers(ctx, pool)))
			yields(t, want)(lengthOf(tx.Invites().List(ctx, pool)))
			yields(t, int64(want))(tx.Outbox().Count(ctx, pool))
			held, err := tx.Archive().Standings(ctx, pool, []ports.RecordID{{1}})
			yields(t, want)(len(held), err)
		}
	})
}

func lengthOf[T any](list []T, err error) (int, error) { return len(list), err }

func TestRostersKeepTheirOrder(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, writer := t.Context(), tx.RosterWriter()
		succeeds(t, writer.AddEntries(ctx, firstPool, 0, bytesOf("z", "y")), writer.AddEntries(ctx, firstPool, 2, bytesOf(awkwardLabel)))
		yields(t, bytesOf("y", awkwardLabel))(tx.Rosters().Entries(ctx, firstPool, 1))

		peers := []ports.Peer{
			{Key: ports.PublicKey{9}, Name: awkwardLabel, Role: ports.Owner, Joined: someMoment},
			{Key: ports.PublicKey{1}, Role: ports.Removed, Joined: someMoment.Add(-time.Hour)},
		}
		succeeds(t, writer.PutPeers(ctx, firstPool, []ports.Peer{{Name: "before"}}), writer.PutPeers(ctx, firstPool, peers))
		yields(t, peers)(tx.Rosters().Peers(ctx, firstPool))
	})
}

func TestRosterRefusesATakenNumber(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		store := engine.Open(t, ports.RoleLocal).Local()
		add := func(tx ports.LocalTx) error {
			return tx.RosterWriter().AddEntries(t.Context(), firstPool, 0, bytesOf("genesis"))
		}
		succeeds(t, store.Update(t.Context(), add))
		failsWith(t, store.Update(t.Context(), add), ports.ErrRowTaken)
	})
}

func TestInvitesAreListedByExpiry(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, writer := t.Context(), tx.InviteWriter()
		late := ports.Invite{Locator: ports.PublicKey{1}, Role: ports.Reader, ExpiresAt: someMoment.Add(time.Hour), SealedKey: []byte{0, 1}}
		early := ports.Invite{Locator: ports.PublicKey{2}, Role: ports.Owner, ExpiresAt: someMoment, SealedKey: []byte{2}}
		succeeds(t, writer.Add(ctx, firstPool, late), writer.Add(ctx, firstPool, early), writer.Delete(ctx, secondPool, late.Locator))
		yields(t, []ports.Invite{early, late})(tx.Invites().List(ctx, firstPool))
		succeeds(t, writer.Delete(ctx, firstPool, early.Locator))
		yields(t, []ports.Invite{late})(tx.Invites().List(ctx, firstPool))
	})
}

func archived(id byte, standing ports.Standing) ports.ArchivedRecord {
	return ports.ArchivedRecord{
		ID: ports.RecordID{id}, Seq: ports.Seq(id), Author: ports.PublicKey{7}, Previous: ports.RecordID{id - 1},
		Standing: standing, Reason: "reason", Build: "old", Envelope: []byte{id, 0, 255},
	}
}

func TestArchiveFindsWhatNeedsAttention(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, archive := t.Context(), tx.Archive()
		orphan, current := archived(9, ports.StandingPostponed), archived(5, ports.StandingPostponed)
		orphan.Orphan, current.Build = true, "new"
		succeeds(t, tx.ArchiveWriter().Put(ctx, firstPool, nil), tx.ArchiveWriter().Put(ctx, firstPool, []ports.ArchivedRecord{
			orphan, current, archived(1, ports.StandingApplied), archived(2, ports.StandingForged),
			archived(3, ports.StandingQuarantined), archived(4, ports.StandingPostponed),
		}), tx.ArchiveWriter().Put(ctx, secondPool, []ports.ArchivedRecord{archived(8, ports.StandingPostponed)}))

		yields(t, map[ports.RecordID]ports.Standing{{1}: ports.StandingApplied, {2}: ports.StandingForged})(
			archive.Standings(ctx, firstPool, []ports.RecordID{{1}, {2}, {2}, {8}}))
		yields(t, []ports.ArchivedRecord{archived(4, ports.StandingPostponed), orphan})(archive.Postponed(ctx, firstPool, "new", 5))
		yields(t, 1)(lengthOf(archive.Postponed(ctx, firstPool, "new", 1)))
		yields(t, ports.ArchiveCounts{Postponed: 3, Quarantined: 2, Gaps: 1})(archive.Counts(ctx, firstPool))

		succeeds(t, tx.ArchiveWriter().Put(ctx, firstPool, []ports.ArchivedRecord{archived(8, ports.StandingApplied), archived(2, ports.StandingApplied)}))
		yields(t, ports.ArchiveCounts{Postponed: 3, Quarantined: 1})(archive.Counts(ctx, firstPool))
	})
}

func TestOutboxKeepsOperationsInOrderUntilRemoved(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, outbox, writer := t.Context(), tx.Outbox(), tx.OutboxWriter()
		succeeds(t, writer.Add(ctx, firstPool, nil), writer.Add(ctx, firstPool, bytesOf("ccc", "\x00\xff")),
			writer.Add(ctx, secondPool, bytesOf("other")), writer.Add(ctx, firstPool, bytesOf("a")))
		yields(t, []int64{3, 2})(outbox.Sizes(ctx, firstPool, 0, 2))
		all, err := outbox.Oldest(ctx, firstPool, 0, 9)
		yields(t, bytesOf("ccc", "\x00\xff", "a"))(ports.Map(all, func(o ports.Outgoing) []byte { return o.Operation }), err)
		yields(t, []int64{2, 1})(outbox.Sizes(ctx, firstPool, all[0].Position, 9))
		other, err := outbox.Oldest(ctx, secondPool, 0, 9)
		unsealed := all[1]

		all[0].Record, all[0].Envelope = ports.RecordID{1}, []byte("first")
		all[1].Record, all[1].Envelope = ports.RecordID{2}, []byte("second")
		succeeds(t, err, writer.Seal(ctx, firstPool, nil), writer.Seal(ctx, firstPool, all[:2]))
		yields(t, all)(outbox.Oldest(ctx, firstPool, 0, 9))
		yields(t, all[1:2])(outbox.Oldest(ctx, firstPool, all[0].Position, 1))
		yields(t, other)(outbox.Oldest(ctx, secondPool, 0, 9))

		yields(t, int64(0))(writer.Remove(ctx, secondPool, []ports.RecordID{{1}}))
		yields(t, int64(1))(writer.Unseal(ctx, firstPool, []ports.RecordID{{2}, {3}}))
		yields(t, int64(1))(writer.Remove(ctx, firstPool, []ports.RecordID{{1}, {2}, {}}))
		yields(t, []ports.Outgoing{unsealed, all[2]})(outbox.Oldest(ctx, firstPool, 0, 9))
		yields(t, int64(2))(outbox.Count(ctx, firstPool))
	})
}
