package metrics

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

// Shards collects how many routes lead to each shard.
func Shards(shards *route.Shards) Collector {
	return func(ctx context.Context, scrape Scrape) error {
		return shards.Control().View(ctx, func(tx ports.ControlTx) error {
			counts, err := tx.Routes.Counts(ctx)
			if err != nil {
				return err
			}
			registered, err := tx.Registry.Shards(ctx)
			for _, shard := range registered {
				scrape.Gauge("tarn_shard_pools", float64(counts[shard.Name].Pools), shardLabel(shard.Name))
				scrape.Gauge("tarn_shard_buckets", float64(counts[shard.Name].Buckets), shardLabel(shard.Name))
			}
			return err
		})
	}
}

// Moves collects the live moves, and the newest one's pause.
func Moves(shards *route.Shards) Collector {
	return func(ctx context.Context, scrape Scrape) error {
		return shards.Control().View(ctx, func(tx ports.ControlTx) error {
			live, err := tx.Moves.Live(ctx)
			if err != nil {
				return err
			}
			for _, state := range []ports.MoveState{ports.MoveCopying, ports.MoveFencing, ports.MoveFlipped, ports.MoveCancelling} {
				scrape.Gauge("tarn_moves", 0, Label{"state", string(state)})
			}
			var stalest int64
			for i, move := range live {
				scrape.Gauge("tarn_moves", 1, Label{"state", string(move.State)})
				if at := move.UpdatedAt.Unix(); i == 0 || at < stalest {
					stalest = at
				}
			}
			if len(live) > 0 {
				scrape.Gauge("tarn_move_progress_timestamp_seconds", float64(stalest))
			}
			last, err := tx.Moves.Last(ctx)
			if err != nil && !errors.Is(err, ports.ErrNoRow) {
				return err
			}
			scrape.Counter("tarn_moves_started_total", float64(last.ID))
			scrape.Gauge("tarn_move_last_pause_seconds", last.Pause.Seconds())
			return nil
		})
	}
}

// Jobs collects the cluster's nodes and jobs.
func Jobs(cluster job.Cluster) Collector {
	return func(ctx context.Context, scrape Scrape) error {
		nodes, jobs, err := cluster.Inspect(ctx)
		if err != nil {
			return err
		}
		alive, dead := Label{"state", "alive"}, Label{"state", "dead"}
		scrape.Gauge("tarn_nodes", 0, alive)
		scrape.Gauge("tarn_nodes", 0, dead)
		scrape.Gauge("tarn_leaders", 0)
		for _, node := range nodes {
			scrape.Flag("tarn_nodes", node.Relay && node.Alive, alive)
			scrape.Flag("tarn_nodes", node.Relay && !node.Alive, dead)
			scrape.Flag("tarn_leaders", node.Leader)
		}
		for _, state := range []job.State{job.Scheduled, job.Queued, job.Running, job.Waiting} {
			scrape.Gauge("tarn_jobs", 0, Label{"state", string(state)})
		}
		scrape.Gauge("tarn_jobs_failing", 0)
		for _, status := range jobs {
			scrape.Gauge("tarn_jobs", 1, Label{"state", string(status.State)})
			scrape.Flag("tarn_jobs_failing", status.Failures > 0)
		}
		return nil
	}
}

// Backups collects how well the relay is backed up.
func Backups(cluster job.Cluster, config ports.BackupConfig) Collector {
	return func(ctx context.Context, scrape Scrape) error {
		standing, err := transfer.StandingOf(ctx, cluster.Control, config, cluster.Clock.Now())
		if err != nil {
			return err
		}
		if scrape.Flag("tarn_backup_problem", standing.Problem != nil); standing.Latest != nil {
			scrape.Gauge("tarn_backup_timestamp_seconds", float64(standing.Latest.TakenAt.Unix()))
		}
		return nil
	}
}
