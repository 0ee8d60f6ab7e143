package simulation

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

// call is one transaction that a process asks of a database.
type call struct {
	shard  ports.ShardName
	name   string
	writes bool
	run    func() error
}

// An interceptor decides whether and when a call runs, and what its caller hears.
type interceptor func(context.Context, call) error

func direct(_ context.Context, c call) error { return c.run() }

// intercepted is a process's view of a database that the world keeps open.
type intercepted struct {
	ports.Database
	shard     ports.ShardName
	intercept interceptor
}

func (db intercepted) read(ctx context.Context, name string, run func() error) error {
	return db.intercept(ctx, call{db.shard, name, false, run})
}

func (db intercepted) write(ctx context.Context, name string, run func() error) error {
	return db.intercept(ctx, call{db.shard, name, true, run})
}

func (intercepted) Close() error                   { return nil }
func (db intercepted) Control() ports.ControlStore { return controlStore{db.Database.Control(), db} }
func (db intercepted) Pools() ports.PoolStore      { return poolStore{db.Database.Pools(), db} }
func (db intercepted) Replay() ports.ReplayStore   { return replayStore{db.Database.Replay(), db} }
func (db intercepted) Batches() ports.BatchStore   { return batchStore{db.Database.Batches(), db} }

type controlStore struct {
	ports.ControlStore
	db intercepted
}

func (s controlStore) Update(ctx context.Context, work func(ports.ControlTx) error) error {
	return s.db.write(ctx, "Control.Update", func() error { return s.ControlStore.Update(ctx, work) })
}

func (s controlStore) View(ctx context.Context, work func(ports.ControlTx) error) error {
	return s.db.read(ctx, "Control.View", func() error { return s.ControlStore.View(ctx, work) })
}

type poolStore struct {
	ports.PoolStore
	db intercepted
}

func (s poolStore) Stamp(ctx context.Context) (stamp ports.Stamp, _ error) {
	err := s.db.read(ctx, "Pools.Stamp", func() (err error) {
		stamp, err = s.PoolStore.Stamp(ctx)
		return err
	})
	return stamp, err
}

func (s poolStore) Add(ctx context.Context, pool ports.PoolID) error {
	return s.db.write(ctx, "Pools.Add", func() error { return s.PoolStore.Add(ctx, pool) })
}

func (s poolStore) Update(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolTx) error) error {
	return s.db.write(ctx, "Pools.Update", func() error { return s.PoolStore.Update(ctx, pool, work) })
}

func (s poolStore) View(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolView) error) error {
	return s.db.read(ctx, "Pools.View", func() error { return s.PoolStore.View(ctx, pool, work) })
}

type replayStore struct {
	ports.ReplayStore
	db intercepted
}

func (s replayStore) Update(ctx context.Context, buckets []ports.Bucket, work func(map[ports.Bucket]ports.BucketState, ports.ReplayTx) error) error {
	return s.db.write(ctx, "Replay.Update", func() error { return s.ReplayStore.Update(ctx, buckets, work) })
}

func (s replayStore) Read(ctx context.Context, buckets []ports.Bucket) (states map[ports.Bucket]ports.BucketState, nonces []ports.Nonce, _ error) {
	err := s.db.read(ctx, "Replay.Read", func() (err error) {
		states, nonces, err = s.ReplayStore.Read(ctx, buckets)
		return err
	})
	return states, nonces, err
}

func (s replayStore) Prune(ctx context.Context, first, before ports.Minute, limit int64) (deleted int64, _ error) {
	err := s.db.write(ctx, "Replay.Prune", func() (err error) {
		deleted, err = s.ReplayStore.Prune(ctx, first, before, limit)
		return err
	})
	return deleted, err
}

type batchStore struct {
	ports.BatchStore
	db intercepted
}

func (s batchStore) Commit(ctx context.Context, query ports.BatchQuery, decide func(ports.BatchView) (ports.BatchChange, error)) error {
	return s.db.write(ctx, "Batches.Commit", func() error { return s.BatchStore.Commit(ctx, query, decide) })
}
