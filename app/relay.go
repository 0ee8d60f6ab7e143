package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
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
		newRelayProcess,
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
