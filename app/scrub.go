package app

import (
	"context"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/domain/background"
	"github.com/tarnmem/tarn/ports"
)

// scrubGap spaces the scrubs that nobody waits for, since each reads the whole file.
const scrubGap = 5 * time.Minute

func scrubModule() fx.Option {
	return fx.Provide(
		func(db localDatabase) ports.Scrubber { return db.Scrubber() },
		func(home ports.Home, scrubber ports.Scrubber) cli.AutoScrub {
			return autoScrub{process.NewJob(home, "scrub"), scrubber}
		},
		localTasks(func(scrubber ports.Scrubber) []background.Task {
			return []background.Task{{Name: "scrub", Pause: scrubGap, Run: func(ctx context.Context, _ *slog.Logger) error { return scrubber.Scrub(ctx) }}}
		}),
	)
}

type autoScrub struct {
	job      process.Job
	scrubber ports.Scrubber
}

func (a autoScrub) Start(ctx context.Context) error {
	if owed, err := a.scrubber.Owed(ctx); err != nil || !owed {
		return err
	}
	return a.job.Detach(scrubGap, "scrub")
}

func (a autoScrub) Run(ctx context.Context) error {
	return a.job.Do(ctx, hookGlance, func() error { return a.scrubber.Scrub(ctx) })
}
