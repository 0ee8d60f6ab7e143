package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func relayModule() fx.Option {
	return fx.Provide(
		newLayout,
		openShards,
		func(shards *route.Shards, clock ports.Clock) *pool.Grants {
			return pool.NewGrants(shards.Control(), clock)
		},
		move.NewMover,
		newCluster,
		newHandlers,
		newAsNode,
		newServeRelay,
		newRelayConsole,
		operator.NewSignIns,
		func(home ports.Home) pool.TokenKeeper {
			return func(token wire.Grant) error { return keyfile.New(home).SaveOperatorToken(token.Code()) }
		},
	)
}

func newLayout(home ports.Home) route.Layout {
	return func() (ports.RelayDatabases, error) {
		config, err := loadConfig(home)
		return config.Database.Relay, err
	}
}

func openShards(ctx context.Context, lifecycle fx.Lifecycle, layout route.Layout, open ports.RelayOpener, clock ports.Clock) (*route.Shards, error) {
	shards, err := route.OpenShards(ctx, layout, open, clock)
	if err == nil {
		lifecycle.Append(fx.StopHook(shards.Close))
	}
	return shards, err
}

func newCluster(shards *route.Shards, config ports.Config, clock ports.Clock) job.Cluster {
	return job.Cluster{Control: shards.Control(), Clock: clock, Timeout: time.Duration(config.Relay.NodeTimeout)}
}

func newHandlers(shards *route.Shards, mover *move.Mover) job.Handlers {
	handlers := pool.Handlers(shards)
	maps.Copy(handlers, mover.Handlers())
	handlers[transfer.BackupJob] = job.Handler{} // any command may drop one; only a schedule runs it
	return handlers
}

func newAsNode(cluster job.Cluster) cli.AsNode {
	return func(ctx context.Context, work func(*job.Node) error) error {
		// Containers share a process ID, and may share a host name.
		node, err := cluster.Join(ctx, nodeName(fmt.Sprintf("command-%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:4]))), false)
		if err != nil {
			return err
		}
		defer node.Leave(ctx) //nolint:errcheck // a relay then finds the node dead, to the same end
		return work(node)
	}
}

func nodeName(suffix string) ports.NodeName {
	host, _ := os.Hostname()
	return ports.NodeName(host + ":" + suffix)
}

func newServeRelay(
	shards *route.Shards, grants *pool.Grants, mover *move.Mover, cluster job.Cluster, handlers job.Handlers, clock ports.Clock,
	backups transfer.Schedule, keep pool.TokenKeeper, console *relayConsole,
) cli.ServeRelay {
	serve := relayServer(shards, mover, cluster, handlers, clock, backups, console)
	return func(ctx context.Context, config ports.RelayConfig, log *slog.Logger, listening func(string) error) error {
		tuneCollector()
		if err := grants.EnsureOperator(ctx, keep); err != nil {
			return err
		}
		return serve(ctx, config, log, listening)
	}
}

// relayServer takes a nil console for a relay that has no operator.
func relayServer(
	shards *route.Shards, mover *move.Mover, cluster job.Cluster, handlers job.Handlers, clock ports.Clock,
	backups transfer.Schedule, console *relayConsole,
) cli.ServeRelay {
	return func(ctx context.Context, config ports.RelayConfig, log *slog.Logger, listening func(string) error) error {
		relay, err := pool.NewRelay(ctx, shards, config.RateLimit, clock, log)
		if err != nil {
			return err
		}
		defer relay.Close()
		observers, stopMetrics, err := serveMetrics(ctx, config, relay, shards, cluster, log)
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
			Cluster: cluster, Name: cmp.Or(config.NodeName, nodeName(server.Port())),
			Handlers: handlers, Duties: append(relay.Duties(), mover.Duties()...), Log: log,
		}
		backups.Attach(worker, config.Backup)
		var handler http.Handler
		if console == nil {
			handler = httpapi.NewHandler(relay, clock, log, observers...)
		} else {
			defer console.close(ctx)
			api := httpapi.NewHandler(relay, clock, log, append(observers, console.recorder.Observe)...)
			handler = console.mount(api, worker, config.PublicURL)
		}
		upkeep.Go(func() { worker.Serve(ctx) })
		upkeep.Go(func() { relay.SpreadNews(ctx) })
		return server.Serve(ctx, handler, log)
	}
}

// tuneCollector suits a relay, which keeps little and lets much pass: by default
// it would collect hundreds of times a second. The runtime's variables win.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(800)
		debug.SetMemoryLimit(192 << 20)
	}
}
