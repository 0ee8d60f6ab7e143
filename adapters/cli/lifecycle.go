package cli

import (
	"context"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

type memoryArguments struct {
	IDs []string `arg:"" name:"id" help:"The IDs that search shows."`
}

type (
	resolveCommand struct{ memoryArguments }
	reopenCommand  struct{ memoryArguments }
	forgetCommand  struct{ memoryArguments }
)

func (c resolveCommand) Run(ctx context.Context, terminal *Terminal, keeper *memory.Keeper) error {
	return c.change(ctx, terminal, keeper.Resolve)
}

func (c reopenCommand) Run(ctx context.Context, terminal *Terminal, keeper *memory.Keeper) error {
	return c.change(ctx, terminal, keeper.Reopen)
}

func (c forgetCommand) Run(ctx context.Context, terminal *Terminal, keeper *memory.Keeper) error {
	return c.change(ctx, terminal, keeper.Forget)
}

func (a memoryArguments) change(ctx context.Context, terminal *Terminal, act func(context.Context, []ports.MemoryID) ([]memory.Change, error)) error {
	ids, err := memory.ParseIDs(a.IDs)
	if err != nil {
		return err
	}
	changes, err := act(ctx, ids)
	if err != nil {
		return err
	}
	return terminal.print(map[string][]memory.Change{"memories": changes}, func(p *page) {
		told := false
		for _, change := range changes {
			p.linef("%s is %s.", change.ID, change.State)
			for _, pool := range change.Untold {
				p.linef("In %s it stays as it was: this device's role there does not allow the change.", pool)
			}
			told = told || len(change.Told) > 0
		}
		if told {
			p.next("To tell the teammates' devices:", "tarn sync")
		}
	})
}
