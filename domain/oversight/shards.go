package oversight

import (
	"context"
	"sync"

	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// Shard is a shard as it answers now.
type Shard struct {
	route.Status
	Condition failover.Condition
	Count     Count
	Held      ports.BucketSet
}

// Layout is where everything is.
type Layout struct {
	Shards []Shard
	Moving ports.BucketSet // in a live move, or queued for one
}

// Layout reads the routes from control, and probes the shards side by side.
func (r Relay) Layout(ctx context.Context) (Layout, error) {
	probing, cancel := briefly(ctx)
	defer cancel()
	statuses, err := r.Shards.Status(probing)
	if err != nil {
		return Layout{}, err
	}
	return inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (layout Layout, _ error) {
		sums, err := tx.Statistics.Shards(ctx)
		if err != nil {
			return layout, err
		}
		routes, err := tx.Routes.Buckets(ctx, ports.AllBuckets)
		if err != nil {
			return layout, err
		}
		for _, status := range statuses {
			shard := Shard{Status: status, Count: r.countOf(sums[status.Name])}
			shard.Condition, _ = failover.Assess(status.Problem)
			for _, at := range routes {
				if at.Shard == status.Name {
					shard.Held.Add(at.Bucket)
				}
			}
			layout.Shards = append(layout.Shards, shard)
		}
		moves, err := tx.Moves.Live(ctx)
		for _, move := range moves {
			for i := range layout.Moving {
				layout.Moving[i] |= move.Buckets[i] | move.Queued[i]
			}
		}
		return layout, err
	})
}

// Replica is the replication of one database.
type Replica struct {
	ports.ShardConfig
	ha.Status
	Problem error
}

// Replication asks each configured database's servers and agents, side by side.
func (r Relay) Replication(ctx context.Context) []Replica {
	holdings := r.Shards.Holdings()
	replicas := make([]Replica, len(holdings))
	surveyor := ha.Surveyor{Servers: impatient(r.Surveyor), Patroni: impatient(r.Surveyor)}
	var surveys sync.WaitGroup
	for i, holding := range holdings {
		surveys.Go(func() {
			survey, err := surveyor.Survey(ctx, holding.Config.DatabaseConfig)
			replicas[i] = Replica{holding.Config, survey.Status(), err}
		})
	}
	surveys.Wait()
	return replicas
}

// impatient bounds each question by itself, so that a hung server leaves the
// agents their time.
type impatient ha.Surveyor

func (s impatient) InspectServers(ctx context.Context, url ports.DatabaseURL) ([]ports.ServerFacts, error) {
	ctx, cancel := briefly(ctx)
	defer cancel()
	return s.Servers.InspectServers(ctx, url)
}

func (s impatient) Agent(ctx context.Context, address string) (ports.PatroniAgent, error) {
	ctx, cancel := briefly(ctx)
	defer cancel()
	return s.Patroni.Agent(ctx, address)
}
