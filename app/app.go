// Package app loads the configuration, and wires each command to its adapters.
package app

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"reflect"
	"syscall"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/ports"
)

// Main runs one command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	terminal := &cli.Terminal{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if cli.IsHook(args) {
		runHook(ctx, args, terminal)
		return 0
	}
	command, err := cli.Parse(args, terminal)
	if err == nil {
		err = run(context.WithValue(ctx, createsNothingKey{}, command.CreatesNothing), command.Run, terminal)
	}
	return terminal.Report(err)
}

type createsNothingKey struct{}

// createsNothing reports whether the command must leave an empty database empty.
func createsNothing(ctx context.Context) bool { return ctx.Value(createsNothingKey{}) == true }

// run builds command's parameters, and nothing that they do not need, then
// calls it between the graph's start and stop.
func run(ctx context.Context, command reflect.Value, terminal *cli.Terminal) error {
	var arguments []reflect.Value
	var targets []any
	for parameter := range command.Type().Ins() {
		if parameter == reflect.TypeFor[cli.Diagnosis]() {
			ctx = ports.Diagnosing(ctx)
		}
		target := reflect.New(parameter)
		targets = append(targets, target.Interface())
		arguments = append(arguments, target.Elem())
	}
	graph := fx.New(modules(ctx, terminal), fx.Populate(targets...), fx.NopLogger)
	if err := graph.Start(ctx); err != nil {
		return dig.RootCause(err)
	}
	err, _ := command.Call(arguments)[0].Interface().(error)
	return errors.Join(err, graph.Stop(context.WithoutCancel(ctx)))
}

func modules(ctx context.Context, terminal *cli.Terminal) fx.Option {
	return fx.Options(
		fx.Supply(terminal),
		fx.Provide(
			func() context.Context { return ctx },
			func() cli.Diagnosis { return ctx },
			func() ports.Clock { return ports.SystemClock{} },
			findHome,
			loadConfig,
		),
		databaseModule(),
		memoryModule(),
		recallModule(),
		captureModule(),
		extractModule(),
		relayModule(),
		transferModule(),
		replicaModule(),
		liveModule(),
		consoleModule(),
		scrubModule(),
		patroniModule(),
		serviceModule(),
	)
}
