package route

import (
	"context"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

// Problem returns why a shard would acknowledge no write now, or nil.
func (s *Shards) Problem(ctx context.Context, name ports.ShardName) error {
	ctx, cancel := context.WithTimeout(ctx, Patience/2)
	defer cancel()
	db, err := s.Get(ctx, name)
	if err != nil {
		return err
	}
	return db.Health(ctx).Problem
}

// Problems returns the problem of each registered shard that has one. It asks
// no other while control has one.
func (s *Shards) Problems(ctx context.Context) map[ports.ShardName]error {
	var shards []ports.Shard
	err := s.Problem(ctx, ports.ControlShard)
	if err == nil {
		shards, err = s.List(ctx)
	}
	if err != nil {
		return map[ports.ShardName]error{ports.ControlShard: err}
	}
	problems := map[ports.ShardName]error{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, shard := range shards {
		if shard.Name == ports.ControlShard {
			continue
		}
		probes.Go(func() {
			if err := s.Problem(ctx, shard.Name); err != nil {
				mu.Lock()
				defer mu.Unlock()
				problems[shard.Name] = err
			}
		})
	}
	probes.Wait()
	return problems
}
