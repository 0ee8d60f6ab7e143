package app

import (
	"context"
	"os/signal"
	"reflect"
	"syscall"

	"github.com/adrg/xdg"
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/claudecode"
	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/codex"
	"github.com/tarnmem/tarn/adapters/git"
	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

func captureModule() fx.Option {
	return fx.Provide(newCapturer, newInstaller, func() capture.Locator { return git.LocatePast })
}

func newCapturer(store ports.LocalStore, config ports.Config, locate capture.Locator, clock ports.Clock) (*capture.Capturer, error) {
	excluded, err := capture.NewExclusions(config.Capture, xdg.Home)
	return capture.NewCapturer(store, agentfiles.Transcripts{}, []capture.Format{claudecode.Format{}, codex.Format{}}, locate, excluded, clock), err
}

func newInstaller(home ports.Home) (setup.Installer, error) {
	program, err := agentfiles.Program()
	return setup.Installer{
		Clients: []setup.Client{claudecode.Client(xdg.Home, program), codex.Client(xdg.Home, program)},
		Machine: agentfiles.Machine{}, Journal: agentfiles.NewJournal(home),
	}, err
}

// runHook builds the journal outside the graph, since it records the graph's
// own failures.
func runHook(ctx context.Context, args []string, terminal *cli.Terminal) {
	signal.Ignore(syscall.SIGPIPE)
	home, err := findHome()
	if err != nil {
		return
	}
	journal := agentfiles.NewJournal(home)
	cli.HookRunner{
		Terminal: terminal, Journal: journal, Backlog: journal,
		Call: func(ctx context.Context, hook reflect.Value) error { return run(ctx, hook, terminal) },
	}.Run(ctx, args)
}
