package sqlite

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Replicas() ports.ReplicaReader      { return replicas(tx) }
func (tx localTx) ReplicaWriter() ports.ReplicaWriter { return replicas(tx) }

type replicas localTx

func (r replicas) Get(ctx context.Context, pool ports.PoolID) (ports.Replica, error) {
	row, err := r.q.ReplicaGet(ctx, pool[:])
	if err != nil {
		return ports.Replica{}, r.db.translate(err)
	}
	return replicaOf(row), nil
}

func (r replicas) List(ctx context.Context) ([]ports.Replica, error) {
	rows, err := r.q.ReplicaList(ctx)
	list := make([]ports.Replica, len(rows))
	for i, row := range rows {
		list[i] = replicaOf(row)
	}
	return list, r.db.translate(err)
}

func replicaOf(row localdb.Replica) ports.Replica {
	replica := ports.Replica{
		Pool:    ports.PoolID(row.Pool),
		Device:  ports.PublicKey(row.Device),
		Name:    string(row.Name),
		Relay:   ports.RelayAddress{URL: row.RelayUrl, AllowHTTP: row.AllowHttp},
		State:   ports.ReplicaState(row.State),
		Role:    ports.MemberRole(row.Role),
		Voucher: ports.PublicKey(row.Voucher),
		Request: row.Request,
		Chain:   ports.ChainHead{Length: row.ChainLength, Hash: ports.Hash(row.ChainHash)},
		Cursor:  ports.Cursor{Seq: ports.Seq(row.CursorSeq), Digest: ports.Hash(row.CursorDigest)},
		OwnHead: ports.RecordID(row.OwnHead),
	}
	if row.SyncedAt != 0 {
		replica.SyncedAt = time.UnixMilli(row.SyncedAt).UTC()
	}
	if row.ProblemCode != "" {
		replica.Problem = &ports.Error{Code: ports.Code(row.ProblemCode), Message: string(row.ProblemMessage), Hint: string(row.ProblemHint)}
	}
	return replica
}

func (r replicas) Put(ctx context.Context, replica ports.Replica) error {
	problem := cmp.Or(replica.Problem, &ports.Error{})
	return r.db.translate(r.q.ReplicaPut(ctx, localdb.ReplicaPutParams{
		Pool:           replica.Pool[:],
		Device:         replica.Device[:],
		Name:           []byte(replica.Name),
		RelayUrl:       replica.Relay.URL,
		AllowHttp:      replica.Relay.AllowHTTP,
		State:          string(replica.State),
		Role:           string(replica.Role),
		Voucher:        replica.Voucher[:],
		Request:        replica.Request,
		ChainLength:    replica.Chain.Length,
		ChainHash:      replica.Chain.Hash[:],
		CursorSeq:      int64(replica.Cursor.Seq),
		CursorDigest:   replica.Cursor.Digest[:],
		OwnHead:        replica.OwnHead[:],
		SyncedAt:       max(replica.SyncedAt.UnixMilli(), 0),
		ProblemCode:    string(problem.Code),
		ProblemMessage: []byte(problem.Message),
		ProblemHint:    []byte(problem.Hint),
	}))
}

func (r replicas) Delete(ctx context.Context, pool ports.PoolID) error {
	return r.db.translate(errors.Join(
		r.q.RosterClearEntries(ctx, pool[:]),
		r.q.RosterClearPeers(ctx, pool[:]),
		r.q.LinkClear(ctx, pool[:]),
		r.q.TombstoneClear(ctx, pool[:]),
		r.q.ArchiveClear(ctx, pool[:]),
		r.q.OutboxClear(ctx, pool[:]),
		r.q.InviteClear(ctx, pool[:]),
		r.q.ReplicaDelete(ctx, pool[:]),
	))
}

func (tx localTx) Rosters() ports.RosterReader      { return rosters(tx) }
func (tx localTx) RosterWriter() ports.RosterWriter { return rosters(tx) }

type rosters localTx

func (r rosters) Entries(ctx context.Context, pool ports.PoolID, after int64) ([][]byte, error) {
	entries, err := r.q.RosterEntries(ctx, localdb.RosterEntriesParams{Pool: pool[:], AfterNumber: after})
	return entries, r.db.translate(err)
}

func (r rosters) Peers(ctx context.Context, pool ports.PoolID) ([]ports.Peer, error) {
	rows, err := r.q.RosterPeers(ctx, pool[:])
	peers := make([]ports.Peer, len(rows))
	for i, row := range rows {
		peers[i] = ports.Peer{
			Key: ports.PublicKey(row.PublicKey), Name: string(row.Name),
			Role: ports.MemberRole(row.Role), Joined: time.UnixMilli(row.JoinedAt).UTC(),
		}
	}
	return peers, r.db.translate(err)
}

func (r rosters) AddEntries(ctx context.Context, pool ports.PoolID, after int64, entries [][]byte) error {
	for i, entry := range entries {
		if err := r.q.RosterAddEntry(ctx, localdb.RosterAddEntryParams{Pool: pool[:], Number: after + int64(i) + 1, Entry: entry}); err != nil {
			return r.db.translate(err)
		}
	}
	return nil
}

func (r rosters) ClearEntries(ctx context.Context, pool ports.PoolID) error {
	return r.db.translate(r.q.RosterClearEntries(ctx, pool[:]))
}

func (r rosters) PutPeers(ctx context.Context, pool ports.PoolID, peers []ports.Peer) error {
	if err := r.q.RosterClearPeers(ctx, pool[:]); err != nil {
		return r.db.translate(err)
	}
	for i, peer := range peers {
		if err := r.q.RosterAddPeer(ctx, localdb.RosterAddPeerParams{
			Pool: pool[:], Place: int64(i), PublicKey: peer.Key[:],
			Name: []byte(peer.Name), Role: string(peer.Role), JoinedAt: peer.Joined.UnixMilli(),
		}); err != nil {
			return r.db.translate(err)
		}
	}
	return nil
}

func (tx localTx) Invites() ports.InviteReader      { return invites(tx) }
func (tx localTx) InviteWriter() ports.InviteWriter { return invites(tx) }

type invites localTx

func (n invites) List(ctx context.Context, pool ports.PoolID) ([]ports.Invite, error) {
	rows, err := n.q.InviteList(ctx, pool[:])
	list := make([]ports.Invite, len(rows))
	for i, row := range rows {
		list[i] = ports.Invite{
			Locator: ports.PublicKey(row.Locator), Role: ports.MemberRole(row.Role),
			ExpiresAt: time.UnixMilli(row.ExpiresAt).UTC(), SealedKey: row.SealedKey,
		}
	}
	return list, n.db.translate(err)
}

func (n invites) Add(ctx context.Context, pool ports.PoolID, invite ports.Invite) error {
	return n.db.translate(n.q.InviteAdd(ctx, localdb.InviteAddParams{
		Pool: pool[:], Locator: invite.Locator[:], Role: string(invite.Role),
		ExpiresAt: invite.ExpiresAt.UnixMilli(), SealedKey: invite.SealedKey,
	}))
}

func (n invites) Delete(ctx context.Context, pool ports.PoolID, locator ports.PublicKey) error {
	return n.db.translate(n.q.InviteDelete(ctx, localdb.InviteDeleteParams{Pool: pool[:], Locator: locator[:]}))
}
