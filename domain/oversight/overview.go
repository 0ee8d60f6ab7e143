package oversight

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/traffic"
	"github.com/tarnmem/tarn/ports"
)

// The leader counts every minute, so by then it has missed two rounds.
const staleAfter = 3 * time.Minute

// Freshness says how far a shard's statistics can be trusted.
type Freshness string

// The degrees of freshness.
const (
	Fresh     Freshness = "fresh"
	Stale     Freshness = "stale"
	Uncounted Freshness = "unknown"
)

// Count is the last count of one shard's pools.
type Count struct {
	ports.ShardStatistics
	Freshness Freshness
}

func (r Relay) countOf(sums ports.ShardStatistics) Count {
	switch {
	case sums.CountedAt.IsZero():
		return Count{sums, Uncounted}
	case r.Clock.Now().Sub(sums.CountedAt) > staleAfter:
		return Count{sums, Stale}
	}
	return Count{sums, Fresh}
}

// Database is a configured database, as the answering process knows it.
type Database struct {
	ports.ShardConfig
	Problem     error              // of the process's last probe
	Connections *ports.Connections // nil unless it is open
	Footprint   ports.Footprint
	Count       *Count // nil unless it is registered to hold pools
}

// Overview is a relay at a glance.
type Overview struct {
	Teams            int64
	TeamShards       int   // that hold any
	Records, Devices int64 // as last counted
	Nodes            []job.NodeStatus
	LiveMoves        int
	FailingJobs      []ports.Job // of the next page to run
	Traffic          *traffic.Series
	Schema           migrate.Status // of control
	Problem          error          // why control would acknowledge no write
	Databases        []Database
}

// Overview asks no server but control's. Its traffic covers span, in steps.
func (r Relay) Overview(ctx context.Context, span, step time.Duration) (Overview, error) {
	holdings := r.Shards.Holdings()
	// Before this view takes a connection of its own.
	databases := ports.Map(holdings, func(holding route.Holding) Database { return describe(ctx, holding) })
	overview, err := inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (o Overview, err error) {
		o.Databases = databases
		if err = r.addCounts(ctx, tx, &o); err != nil {
			return o, err
		}
		if err = addWork(ctx, tx, &o); err != nil {
			return o, err
		}
		o.Traffic, err = traffic.Read(ctx, tx.Traffic, r.Clock.Now(), span, step)
		return o, err
	})
	if err != nil {
		return overview, err
	}
	ctx, cancel := context.WithTimeout(ports.Diagnosing(ctx), route.Patience)
	defer cancel()
	control := migrate.RelayTarget(holdings[0].Config)
	overview.Schema, err = migrate.Migrator{
		Name: control.Name, URL: control.Config.URL, Roles: control.Roles, Policy: control.Policy, Database: holdings[0].Database, Histories: r.Histories,
	}.Status(ctx)
	overview.Problem = r.Shards.Problem(ctx, ports.ControlShard)
	return overview, err
}

func describe(ctx context.Context, holding route.Holding) Database {
	described := Database{ShardConfig: holding.Config, Problem: holding.Problem}
	if holding.Database != nil {
		described.Connections = new(holding.Database.Connections())
	}
	if holding.Database != nil && holding.Problem == nil {
		ctx, cancel := briefly(ctx)
		defer cancel()
		described.Footprint, described.Problem = holding.Database.Footprint(ctx)
	}
	return described
}

func (r Relay) addCounts(ctx context.Context, tx ports.ControlTx, o *Overview) error {
	routes, err := tx.Routes.Counts(ctx)
	if err != nil {
		return err
	}
	sums, err := tx.Statistics.Shards(ctx)
	if err != nil {
		return err
	}
	shards, err := tx.Registry.Shards(ctx)
	for _, shard := range shards {
		if shard.Pool == ports.ShardNone {
			continue
		}
		count := r.countOf(sums[shard.Name])
		o.Teams, o.Records, o.Devices = o.Teams+routes[shard.Name].Pools, o.Records+count.Records, o.Devices+count.Devices
		if routes[shard.Name].Pools > 0 {
			o.TeamShards++
		}
		if i := slices.IndexFunc(o.Databases, func(db Database) bool { return db.Name == shard.Name }); i >= 0 {
			o.Databases[i].Count = &count
		}
	}
	return err
}

func addWork(ctx context.Context, tx ports.ControlTx, o *Overview) (err error) {
	if o.Nodes, err = job.Nodes(ctx, tx); err != nil {
		return err
	}
	moves, err := tx.Moves.Live(ctx)
	if err != nil {
		return err
	}
	jobs, err := tx.Jobs.After(ctx, ports.Job{}, PageSize)
	o.LiveMoves, o.FailingJobs = len(moves), slices.DeleteFunc(jobs, func(job ports.Job) bool { return job.Failures == 0 })
	return err
}
