// Command bench measures the real tarn binary beside a peer or a baseline.
//
//	go run ./test/bench SUITE [--quick] [--json]
//
// A suite is a field of commandLine and a file of its own. It runs on Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	options `embed:""`

	Append   appendSuite   `cmd:"" help:"Signed appends, beside NATS JetStream with the same durability."`
	Sync     syncSuite     `cmd:"" help:"A newcomer's first sync, live sync, and a relay full of waiting devices."`
	Move     moveSuite     `cmd:"" help:"What a writing device sees of moves between two PostgreSQL servers."`
	Recall   recallSuite   `cmd:"" help:"Searches, hooks and saves at 100,000 memories, beside plain FTS5 and a bare start."`
	Console  consoleSuite  `cmd:"" help:"Each page of the consoles, on a large store and on a hundredth of it."`
	Failover failoverSuite `cmd:"" help:"A device's gap across failovers of Patroni (3 rounds, or 1 with --quick)."`
	Sweep    sweepSuite    `cmd:"" help:"The processor time of commands, hooks, tools, endpoints and pages, at two sizes."`
	Copy     copySuite     `cmd:"" help:"A verified transfer beside a bare COPY, and the memory of every kind of copy."`
}

// options hold for every suite.
type options struct {
	Quick  bool   `help:"Run fewer and shorter rounds, with a tenth of the stored rows."`
	JSON   bool   `help:"Print the ratios and figures as one JSON value."`
	Rounds int    `help:"Run this many rounds (default: 5, or 3 with --quick)."`
	Binary string `type:"existingfile" help:"Measure this tarn binary instead of building one."`
	Dir    string `type:"existingdir" help:"Keep every server's data under this folder (default: the user's cache)."`
}

func main() {
	var line commandLine
	parsed := kong.Parse(&line, kong.Name("bench"), kong.Description("Measure tarn beside its peers."))
	if err := run(parsed, line.options); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(parsed *kong.Context, options options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h, err := newHarness(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()

	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(h); err != nil {
		return err
	}
	if options.JSON {
		err = h.report.writeJSON(os.Stdout)
	} else {
		err = h.report.writeTables(os.Stdout)
	}
	if err == nil && h.relayPeakMiB >= relayMemoryLimitMiB {
		return fmt.Errorf("a relay used %.0f MiB of memory, and must stay under %d", h.relayPeakMiB, relayMemoryLimitMiB)
	}
	return err
}
