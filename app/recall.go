package app

import (
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/git"
	"github.com/tarnmem/tarn/adapters/mcp"
	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func recallModule() fx.Option {
	return fx.Provide(
		recall.NewComparison,
		func() ports.LastChanges { return git.LastChanges },
		briefing.NewBriefer,
		newAgentServer,
	)
}

func newAgentServer(here ports.Here, searcher *recall.Searcher, comparison *recall.Comparison, reader *memory.Reader, keeper *memory.Keeper, briefer *briefing.Briefer, clock ports.Clock) cli.AgentServer {
	return mcp.Server{Here: here, Searcher: searcher, Comparison: comparison, Reader: reader, Keeper: keeper, Briefer: briefer, Clock: clock}
}
