package app

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/console"
	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/domain/background"
	"github.com/tarnmem/tarn/ports"
)

var (
	errServing   = ports.NewError(ports.Conflict, "already_serving", "", "one is enough; stop it before starting another")
	errServeLock = ports.NewError(ports.Invalid, "home_unwritable", "", "check the folder's permissions")
)

// localTasks provides a constructor's list of [background.Task] to `serve local`.
func localTasks(constructor any) fx.Annotated {
	return fx.Annotated{Group: "tasks,flatten", Target: constructor}
}

type tasks struct {
	fx.In
	All []background.Task `group:"tasks"`
}

func newServeLocal(home ports.Home, tasks tasks, pages console.Instance, clock ports.Clock) cli.ServeLocal {
	return func(ctx context.Context, listen string, log *slog.Logger, listening func(string) error) error {
		lock, err := lockHome(home)
		if err != nil {
			return err
		}
		defer func() { _ = lock.Close() }()
		server, err := httpapi.Listen(ctx, ports.RelayConfig{Listen: listen})
		if err != nil {
			return err
		}
		pass := console.NewPass(server.URL)
		if err := writePass(home, pass); err != nil {
			return err
		}
		defer func() { _ = os.Remove(passPath(home)) }()
		if err := listening(server.URL); err != nil {
			return err
		}
		var upkeep sync.WaitGroup
		defer upkeep.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		upkeep.Go(func() { background.Run(ctx, tasks.All, clock, log) })
		return server.Serve(ctx, httpapi.NewLocalHandler(pages.Handler(pass, log)), log)
	}
}

// lockHome takes a lock that ends with the process, however that ends.
func lockHome(home ports.Home) (*flock.Flock, error) {
	lock, locked := flock.New(filepath.Join(home.DataDir, "serve.lock")), false
	err := os.MkdirAll(home.DataDir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, errServeLock.Withf("cannot lock %s", lock.Path()).Wrap(err)
	}
	if !locked {
		return nil, errServing.Withf("`tarn serve local` is running for %s already", home.DataDir)
	}
	return lock, nil
}
