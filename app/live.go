package app

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/domain/background"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/personal"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

const (
	// A detached sync ends after syncLimit, and the next one resumes.
	syncLimit = 10 * time.Minute
	// A hook that looks whether the job is taken holds it for less than this.
	hookGlance = 200 * time.Millisecond
)

func liveModule() fx.Option {
	return fx.Provide(
		newPersonalHost,
		localTasks(liveTasks),
		func(device *replica.Device, keeper *memory.Keeper, host personalHost) personal.Sync {
			return personal.Sync{Device: device, Keeper: keeper, Host: host}
		},
		func(home ports.Home, store ports.LocalStore, clock ports.Clock) autoSync {
			return autoSync{process.NewJob(home, "sync"), store, clock}
		},
		func(a autoSync) cli.AutoSync { return a },
	)
}

// autoSync is the job of syncing unasked, which `serve local` takes for good.
type autoSync struct {
	job   process.Job
	store ports.LocalStore
	clock ports.Clock
}

func (a autoSync) Start(ctx context.Context) error {
	unsent, stale, err := replica.Due(ctx, a.store, a.clock.Now())
	switch {
	case unsent:
		return a.job.Detach(0, "sync", "--background")
	case stale:
		return a.job.Detach(replica.SyncWithin, "sync", "--background")
	}
	return err
}

func (a autoSync) Running() bool { return a.job.Taken() }

func (a autoSync) Run(ctx context.Context, device *replica.Device) error {
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	for again := true; again; {
		err := a.job.Do(ctx, hookGlance, func() error {
			_, err := device.Sync(ctx, nil)
			return err
		})
		if errors.Is(err, process.ErrTaken) {
			return nil
		} else if err != nil {
			return err
		}
		// A hook that wrote meanwhile found the job taken.
		if again, _, err = replica.Due(ctx, a.store, a.clock.Now()); err != nil {
			return err
		}
	}
	return nil
}

func liveTasks(auto autoSync, device *replica.Device, db localDatabase, host personalHost) []background.Task {
	keepLive := func(ctx context.Context, log *slog.Logger) error {
		return auto.job.Do(ctx, syncLimit, func() error {
			device.KeepLive(ctx, db.Signals(), log)
			return nil
		})
	}
	return []background.Task{
		{Name: "live sync", Pause: time.Second, Run: keepLive},
		{Name: "personal relay", Pause: personalPoll, Run: host.keep},
	}
}
