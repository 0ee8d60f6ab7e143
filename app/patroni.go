package app

import (
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/patroni"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/ports"
)

func patroniModule() fx.Option {
	return fx.Provide(
		func() ports.PatroniFiles { return patroni.Files{} },
		func() ha.Surveyor { return ha.Surveyor{Servers: postgres.Driver{}, Patroni: patroni.API{}} },
	)
}
