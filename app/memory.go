package app

import (
	"context"
	"os"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/git"
	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

var errNoFolder = ports.NewError(ports.Invalid, "folder_unreadable", "cannot tell the current folder's project", "change to the project's folder")

func memoryModule() fx.Option {
	return fx.Provide(
		func(db localDatabase) ports.LocalStore { return replica.Announcing(db.Local(), db.Signals()) },
		memory.NewKeeper,
		memory.NewReader,
		recall.NewSearcher,
		(*memory.Keeper).Applier,
		lineage.NewTracker,
		newHere,
	)
}

func newHere(ctx context.Context, tracker *lineage.Tracker) ports.Here {
	return func() (here ports.Workspace, err error) {
		folder, err := os.Getwd()
		if err == nil {
			here, err = git.Locate(ctx, folder)
		}
		if err != nil {
			return ports.Workspace{}, errNoFolder.Wrap(err)
		}
		return here, tracker.Follow(ctx, here)
	}
}
