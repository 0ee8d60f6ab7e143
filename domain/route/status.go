package route

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const statisticsPage = 1000

// Status is a shard that is registered, configured or both, as it answers now.
type Status struct {
	ports.Shard
	ports.RouteCount
	Registered bool
	Config     ports.ShardConfig // zero if it is not configured
	Latency    time.Duration     // of the probe
	Problem    error
}

// Status probes all registered shards side by side, and changes nothing.
func (s *Shards) Status(ctx context.Context) ([]Status, error) {
	databases, err := s.layout()
	if err != nil {
		return nil, err
	}
	var all []Status
	err = s.Control().View(ctx, func(tx ports.ControlTx) error {
		counts, err := tx.Routes.Counts(ctx)
		if err != nil {
			return err
		}
		shards, err := tx.Registry.Shards(ctx)
		for _, shard := range shards {
			config, _ := find(databases.All(), shard.Name)
			all = append(all, Status{Shard: shard, RouteCount: counts[shard.Name], Registered: true, Config: config})
		}
		return err
	})
	var probes sync.WaitGroup
	for i := range all {
		probes.Go(func() {
			began := s.clock.Now()
			all[i].Problem = s.Probe(ctx, all[i].Name, anyRoleOf(all[i].Shard))
			all[i].Latency = s.clock.Now().Sub(began)
			if all[i].Problem == nil {
				all[i].Problem = s.Problem(ctx, all[i].Name)
			}
		})
	}
	probes.Wait()
	for _, config := range databases.Shards {
		if !slices.ContainsFunc(all, func(status Status) bool { return status.Name == config.Name }) {
			all = append(all, Status{Shard: ports.Shard{Name: config.Name, Pool: ports.ShardNone, Replay: ports.ShardNone}, Config: config})
		}
	}
	return all, err
}

func anyRoleOf(shard ports.Shard) ports.Role {
	if shard.Pool == ports.ShardNone {
		return ports.RoleReplay
	}
	return ports.RolePool
}

// PoolsOn returns the pools that are routed to a shard, as they were last counted.
func PoolsOn(ctx context.Context, tx ports.ControlTx, name ports.ShardName) (pools []ports.PoolStatistics, err error) {
	for after := (ports.PoolID{}); ; after = pools[len(pools)-1].Pool {
		page, err := tx.Statistics.Routed(ctx, name, after, statisticsPage)
		if pools = append(pools, page...); err != nil || len(page) < statisticsPage {
			return pools, err
		}
	}
}

// Pools is [PoolsOn] for a registered shard.
func (s *Shards) Pools(ctx context.Context, name ports.ShardName) (pools []ports.PoolStatistics, err error) {
	err = s.Control().View(ctx, func(tx ports.ControlTx) error {
		if _, err = Registered(ctx, tx, name); err == nil {
			pools, err = PoolsOn(ctx, tx, name)
		}
		return err
	})
	return pools, err
}

// Each runs work on all shards of a role side by side, so that none waits for a
// hung one.
func (s *Shards) Each(ctx context.Context, role ports.Role, work func(ports.ShardName, ports.Database) error) error {
	shards, err := s.List(ctx)
	failures := make([]error, len(shards))
	var workers sync.WaitGroup
	for i, shard := range shards {
		if shard.State(role) == ports.ShardNone {
			continue
		}
		workers.Go(func() {
			db, err := s.Get(ctx, shard.Name)
			if err == nil {
				err = work(shard.Name, db)
			}
			failures[i] = err
		})
	}
	workers.Wait()
	return errors.Join(append(failures, err)...)
}

// CollectStatistics counts every pool on its shard, and stores what has changed.
func (s *Shards) CollectStatistics(ctx context.Context) error {
	return s.Each(ctx, ports.RolePool, func(name ports.ShardName, db ports.Database) error {
		pools, err := s.Pools(ctx, name)
		after, sums := ports.PoolID{}, ports.ShardStatistics{}
		for page := range slices.Chunk(pools, statisticsPage) {
			last := page[len(page)-1].Pool
			counted, err := db.Pools().Count(ctx, after, last)
			if err != nil {
				return err
			}
			var changed []ports.PoolStatistics
			for _, p := range counted {
				// A dropped creation may have left a row to which no route leads.
				i, routed := slices.BinarySearchFunc(page, p, func(a, b ports.PoolStatistics) int { return bytes.Compare(a.Pool[:], b.Pool[:]) })
				if routed && page[i] != p {
					page[i], changed = p, append(changed, p)
				}
			}
			if len(changed) > 0 {
				if err := s.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Statistics.Put(ctx, changed) }); err != nil {
					return err
				}
			}
			for _, p := range page {
				sums.Records, sums.Devices = sums.Records+p.Records, sums.Devices+p.Devices
			}
			after = last
		}
		if err != nil {
			return err
		}
		sums.CountedAt = s.clock.Now()
		return s.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Statistics.PutShard(ctx, name, sums) })
	})
}

// Refresh takes up a changed configuration, and probes the shards. That connects
// to new ones before a route flips there, and finds those that were replaced.
func (s *Shards) Refresh(ctx context.Context) error {
	invalid := s.Reload()
	shards, err := s.List(ctx)
	failures := make([]error, len(shards))
	var probes sync.WaitGroup
	for i, shard := range shards {
		if shard.Name != ports.ControlShard {
			probes.Go(func() { failures[i] = s.Probe(ctx, shard.Name, anyRoleOf(shard)) })
		}
	}
	probes.Wait()
	s.noteProbes(shards, failures) // a shard's requests report its failure
	s.mu.Lock()
	defer s.mu.Unlock()
	if invalid == nil && s.outdated {
		invalid = errRestart
	}
	return errors.Join(invalid, err)
}
