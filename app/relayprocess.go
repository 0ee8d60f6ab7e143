package app

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"sync"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

// relayProcess serves devices, and does its share of the relay's background work.
type relayProcess struct {
	shards   *route.Shards
	mover    *move.Mover
	cluster  job.Cluster
	handlers job.Handlers
	clock    ports.Clock

	// A personal relay has no operator, and so neither of these.
	backups transfer.Schedule
	console *relayConsole
}

func newRelayProcess(shards *route.Shards, config ports.Config, clock ports.Clock) relayProcess {
	mover := move.NewMover(shards, clock)
	return relayProcess{shards: shards, mover: mover, cluster: newCluster(shards, config, clock), handlers: newHandlers(shards, mover), clock: clock}
}

func newServeRelay(p relayProcess, backups transfer.Schedule, console *relayConsole, grants *pool.Grants, keep pool.TokenKeeper) cli.ServeRelay {
	p.backups, p.console = backups, console
	return func(ctx context.Context, config ports.RelayConfig, log *slog.Logger, listening func(string) error) error {
		tuneCollector()
		if err := grants.EnsureOperator(ctx, keep); err != nil {
			return err
		}
		return p.serve(ctx, config, log, listening)
	}
}

func (p relayProcess) serve(ctx context.Context, config ports.RelayConfig, log *slog.Logger, listening func(string) error) error {
	relay, err := pool.NewRelay(ctx, p.shards, config.RateLimit, p.clock, log)
	if err != nil {
		return err
	}
	defer relay.Close()
	observers, stopMetrics, err := serveMetrics(ctx, config, relay, p.shards, p.cluster, log)
	if err != nil {
		return err
	}
	defer stopMetrics()
	server, err := httpapi.Listen(ctx, config)
	if err != nil {
		return err
	}
	if err := listening(server.URL); err != nil {
		return err
	}
	log.InfoContext(ctx, "relay started", "url", server.URL)

	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	worker := &job.Worker{
		Cluster: p.cluster, Name: cmp.Or(config.NodeName, nodeName(server.Port())),
		Handlers: p.handlers, Duties: append(relay.Duties(), p.mover.Duties()...), Log: log,
	}
	p.backups.Attach(worker, config.Backup)
	var handler http.Handler
	if p.console == nil {
		handler = httpapi.NewHandler(relay, p.clock, log, observers...)
	} else {
		defer p.console.close(ctx)
		api := httpapi.NewHandler(relay, p.clock, log, append(observers, p.console.recorder.Observe)...)
		handler = p.console.mount(api, worker, config.PublicURL)
	}
	upkeep.Go(func() { worker.Serve(ctx) })
	upkeep.Go(func() { relay.SpreadNews(ctx) })
	return server.Serve(ctx, handler, log)
}

// tuneCollector suits a relay, which keeps little and lets much pass: by default
// it would collect hundreds of times a second. The runtime's variables win.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(800)
		debug.SetMemoryLimit(192 << 20)
	}
}
