package app

import (
	"context"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/adapters/relayclient"
	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

func replicaModule() fx.Option {
	return fx.Provide(
		func(home ports.Home) ports.KeyStore { return keyfile.New(home) },
		func() ports.RecoveryFiles { return keyfile.RecoveryFiles{} },
		func() ports.Sharing { return replica.Sharing{} },
		newExaminer,
		newSelf,
		newDevice,
	)
}

func newDevice(store ports.LocalStore, keys ports.KeyStore, applier ports.Applier, clock ports.Clock) *replica.Device {
	return &replica.Device{Store: store, Keys: keys, Dialer: relayclient.NewDialer(clock), Applier: applier, Clock: clock, Build: thisBuild()}
}

func newExaminer(
	config ports.Config, db localDatabase, store ports.LocalStore, keys ports.KeyStore, installer setup.Installer, auto autoSync, left cli.LeftBehind,
) checkup.Examiner {
	return checkup.Examiner{Config: config, Database: db.Database, Store: store, Keys: keys, Installer: installer, Syncing: auto.Running, LeftBehind: left}
}

// thisBuild includes the program's date, since builds from source may share a version.
func thisBuild() ports.Build {
	var build string
	if info, ok := debug.ReadBuildInfo(); ok {
		build = info.Main.Version
	}
	path, _ := os.Executable()
	if program, err := os.Stat(path); err == nil {
		build += " " + program.ModTime().UTC().Format(time.RFC3339)
	}
	return ports.Build(build)
}

func newSelf(ctx context.Context, store ports.LocalStore, keys ports.KeyStore) ports.Self {
	return sync.OnceValues(func() (ports.PublicKey, error) { return replica.Self(ctx, store, keys) })
}
