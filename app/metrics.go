package app

import (
	"context"
	"log/slog"
	"sync"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/adapters/metrics"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// serveMetrics answers scrapes at their address, if there is one, until stop is called.
func serveMetrics(
	ctx context.Context, config ports.RelayConfig, relay *pool.Relay, shards *route.Shards, cluster job.Cluster, log *slog.Logger,
) (observers []ports.RequestObserver, stop func(), _ error) {
	if config.MetricsListen == "" {
		return nil, func() {}, nil
	}
	server, err := httpapi.Listen(ctx, ports.RelayConfig{Listen: config.MetricsListen})
	if err != nil {
		return nil, nil, ports.Classify(err).WithHint("give each process an address of its own with --metrics-listen, or `off`")
	}
	log = log.With("listener", "metrics")
	exporter := metrics.NewExporter(cli.Version(), log, metrics.Collectors{
		"relay":     metrics.Relay(relay),
		"databases": metrics.Databases(shards, postgres.Driver{}),
		"shards":    metrics.Shards(shards),
		"moves":     metrics.Moves(shards),
		"jobs":      metrics.Jobs(cluster),
		"backups":   metrics.Backups(cluster, config.Backup),
	})
	relay.ObserveCommits(exporter.ObserveCommit)
	log.InfoContext(ctx, "metrics started", "url", server.URL+metrics.Path)

	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(ctx, exporter.Handler(), log); err != nil {
			log.ErrorContext(ctx, "metrics stopped", "error", err)
		}
	})
	return []ports.RequestObserver{exporter.ObserveRequest}, func() { cancel(); serving.Wait() }, nil
}
