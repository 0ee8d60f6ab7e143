package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/ports"
)

type controlStore struct{ db *database }

func (db *database) Control() ports.ControlStore { return controlStore{db} }

func (s controlStore) Update(ctx context.Context, work func(ports.ControlTx) error) error {
	return s.db.write(ctx, func(c *conn) error { return work(s.tables(c)) })
}

func (s controlStore) View(ctx context.Context, work func(ports.ControlTx) error) error {
	return s.db.read(ctx, func(c *conn) error { return work(s.tables(c)) })
}

// controlTable is what each of a control transaction's tables is made of.
type controlTable struct {
	db *database
	q  *controldb.Queries
}

func (s controlStore) tables(c *conn) ports.ControlTx {
	table := controlTable{s.db, controldb.New(c)}
	return ports.ControlTx{
		Registry:   registry(table),
		Routes:     routeTable(table),
		Grants:     grantBook(table),
		Provisions: provisionLog(table),
		Moves:      moveLog(table),
		Jobs:       jobQueue(table),
		Nodes:      nodeTable(table),
		Statistics: statisticsTable(table),
		Backups:    backupLog(table),
		SignIns:    signInTable(table),
		Traffic:    trafficLog(table),
	}
}

type registry controlTable

func (r registry) Identity(ctx context.Context) (ports.RelayIdentity, error) {
	row, err := r.q.RelayGet(ctx)
	if err != nil {
		return ports.RelayIdentity{}, r.db.translate(err)
	}
	return ports.RelayIdentity{ID: ports.UniqueID(row.ID), Incarnation: ports.Incarnation(row.Incarnation)}, nil
}

func (r registry) PutIdentity(ctx context.Context, identity ports.RelayIdentity) error {
	return r.q.RelayPut(ctx, controldb.RelayPutParams{ID: identity.ID[:], Incarnation: identity.Incarnation[:]})
}

func (r registry) Shards(ctx context.Context) ([]ports.Shard, error) {
	rows, err := r.q.ShardList(ctx)
	return ports.Map(rows, func(row controldb.Shard) ports.Shard {
		return ports.Shard{
			Name: ports.ShardName(row.Name), ID: ports.UniqueID(row.ID),
			Pool: ports.ShardState(row.PoolState), Replay: ports.ShardState(row.ReplayState),
		}
	}), err
}

func (r registry) PutShard(ctx context.Context, shard ports.Shard) error {
	return r.q.ShardPut(ctx, controldb.ShardPutParams{
		Name: string(shard.Name), ID: shard.ID[:], PoolState: string(shard.Pool), ReplayState: string(shard.Replay),
	})
}

func (r registry) DeleteShard(ctx context.Context, name ports.ShardName) error {
	return r.q.ShardDelete(ctx, string(name))
}
