package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/pooldb"
	"github.com/tarnmem/tarn/adapters/postgres/replaydb"
	"github.com/tarnmem/tarn/ports"
)

type stampRow struct{ Relay, Shard []byte }

func stampOf(row stampRow, err error) (ports.Stamp, error) {
	if err != nil {
		return ports.Stamp{}, err
	}
	return ports.Stamp{Relay: ports.UniqueID(row.Relay), Shard: ports.UniqueID(row.Shard)}, nil
}

func (s poolStore) Stamp(ctx context.Context) (ports.Stamp, error) {
	return stampOf(query(ctx, s.db, func(c *pgx.Conn) (stampRow, error) {
		row, err := pooldb.New(c).StampGet(ctx)
		return stampRow(row), err
	}))
}

func (s poolStore) AddStamp(ctx context.Context, stamp ports.Stamp) error {
	return s.db.write(ctx, func(c *pgx.Conn) error {
		return pooldb.New(c).StampAdd(ctx, pooldb.StampAddParams{Relay: stamp.Relay[:], Shard: stamp.Shard[:]})
	})
}

func (s replayStore) Stamp(ctx context.Context) (ports.Stamp, error) {
	return stampOf(query(ctx, s.db, func(c *pgx.Conn) (stampRow, error) {
		row, err := replaydb.New(c).StampGet(ctx)
		return stampRow(row), err
	}))
}

func (s replayStore) AddStamp(ctx context.Context, stamp ports.Stamp) error {
	return s.db.write(ctx, func(c *pgx.Conn) error {
		return replaydb.New(c).StampAdd(ctx, replaydb.StampAddParams{Relay: stamp.Relay[:], Shard: stamp.Shard[:]})
	})
}
