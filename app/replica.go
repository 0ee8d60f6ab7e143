package app

import (
	"context"
	"sync"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

func replicaModule() fx.Option {
	return fx.Provide(
		func(home ports.Home) ports.KeyStore { return keyfile.New(home) },
		func() ports.Sharing { return replica.Sharing{} },
		newSelf,
	)
}

func newSelf(ctx context.Context, store ports.LocalStore, keys ports.KeyStore) ports.Self {
	return sync.OnceValues(func() (ports.PublicKey, error) { return replica.Self(ctx, store, keys) })
}
