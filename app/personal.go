package app

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/adapters/tailscale"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const (
	// `serve local` sees this soon that personal sync was switched on or off.
	personalPoll = 500 * time.Millisecond
	// handOver outlasts a relay's shutdown.
	handOver = 30 * time.Second
)

func personalDatabase(home ports.Home) string {
	return filepath.Join(home.DataDir, "personal-sync-relay.db")
}

// personalHost runs the personal relay: in `serve local`, or else for as long as
// a command needs it.
type personalHost struct {
	home   ports.Home
	config ports.Config
	opener migrate.Opener
	clock  ports.Clock
	job    process.Job
}

func newPersonalHost(home ports.Home, config ports.Config, opener migrate.Opener, clock ports.Clock) personalHost {
	return personalHost{home, config, opener, clock, process.NewJob(home, "personal-sync")}
}

func (h personalHost) Address() (string, error) { return keyfile.New(h.home).PersonalAddress() }

func (personalHost) Tailnet(ctx context.Context) (netip.Addr, error) { return tailscale.Address(ctx) }

func (h personalHost) withShards(ctx context.Context, work func(*route.Shards) error) error {
	database := ports.DatabaseConfig{URL: ports.SQLiteURL(personalDatabase(h.home))}
	shards, err := route.OpenShards(ctx,
		route.Fixed(ports.RelayDatabases{Control: database}),
		func(ctx context.Context, _ ports.ShardConfig) (ports.Database, error) {
			return h.opener.Ready(ctx, migrate.PersonalTarget(database))
		}, h.clock)
	if err != nil {
		return err
	}
	return errors.Join(work(shards), shards.Close())
}

func (h personalHost) Grant(ctx context.Context) (code string, err error) {
	err = h.withShards(ctx, func(shards *route.Shards) error {
		grant, _, err := pool.NewGrants(shards.Control(), h.clock).Issue(ctx, "personal", time.Hour)
		code = grant.Code()
		return err
	})
	return code, err
}

// serve runs the relay for as long as work, which is told the bound address.
func (h personalHost) serve(ctx context.Context, address string, log *slog.Logger, work func(ctx context.Context, bound string) error) error {
	return h.withShards(ctx, func(shards *route.Shards) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var working errgroup.Group
		err := newRelayProcess(shards, h.config, h.clock).serve(ctx, ports.RelayConfig{Listen: address, RateLimit: h.config.Relay.RateLimit}, log, func(url string) error {
			working.Go(func() error {
				defer stop()
				return work(ctx, strings.TrimPrefix(url, "http://"))
			})
			return nil
		})
		stop()
		return errors.Join(err, working.Wait())
	})
}

func (h personalHost) While(ctx context.Context, address string, work func() error) error {
	err := h.job.Do(ctx, personalPoll/5, func() error {
		return h.serve(ctx, address, slog.New(slog.DiscardHandler), func(_ context.Context, bound string) error {
			if err := keyfile.New(h.home).SetPersonalAddress(bound); err != nil {
				return err
			}
			return work()
		})
	})
	if errors.Is(err, process.ErrTaken) {
		return work()
	}
	return err
}

func (h personalHost) Remove(ctx context.Context) error {
	if err := keyfile.New(h.home).SetPersonalAddress(""); err != nil {
		return err
	}
	return h.job.Do(ctx, handOver, func() (err error) {
		for _, suffix := range []string{"-wal", "-shm", "-nodes", "-signals", ""} {
			err = errors.Join(err, os.RemoveAll(personalDatabase(h.home)+suffix))
		}
		return err
	})
}

// keep runs the relay for as long as personal sync is on.
func (h personalHost) keep(ctx context.Context, log *slog.Logger) error {
	address, err := h.Address()
	if address == "" {
		return err
	}
	current := func() bool {
		now, _ := h.Address()
		return now == address
	}
	return h.job.Do(ctx, handOver, func() error {
		if !current() {
			return nil
		}
		return h.serve(ctx, address, log, func(ctx context.Context, _ string) error {
			for ctx.Err() == nil && current() {
				_ = h.clock.Sleep(ctx, personalPoll)
			}
			return nil
		})
	})
}
