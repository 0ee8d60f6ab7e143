package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
)

const sweepGrowth = 10

var (
	usualCPU   = measure{"usual_cpu_ms", 1, median}
	tenfoldCPU = measure{"tenfold_cpu_ms", 1, median}
	growth     = measure{"ratio", 1, median}
)

type sweepSuite struct {
	Engine []ports.Dialect `enum:"sqlite,postgres" default:"sqlite,postgres" help:"Measure only on this engine."`
	Only   *regexp.Regexp  `help:"Measure only the rows that match this pattern."`
	Hold   bool            `help:"Keep the data, and measure again for each pattern on standard input. --binary may change meanwhile."`
}

// An operation is one row of the sweep. It returns its process, if it is one.
type operation struct {
	name string
	// whole is set if its job is as large as the world.
	whole bool
	// served is set if it needs the developer's servers.
	served bool
	run    func(context.Context, *world) (*exec.Cmd, error)
}

// An engine's worlds have the usual size and ten times that.
type engine struct {
	dialect ports.Dialect
	worlds  [2]*world
	// cpu returns what its own processes have used.
	cpu func() time.Duration
}

func (s sweepSuite) Run(ctx context.Context, h *harness) error {
	notes, err := h.goNotes(ctx, sweepGrowth*usualMemories)
	if err != nil {
		return err
	}
	var engines []*engine
	var builders errgroup.Group
	for _, dialect := range s.Engine {
		e := &engine{dialect: dialect, cpu: func() time.Duration { return 0 }}
		if dialect == ports.Postgres {
			postmaster, err := h.postmaster(ctx)
			if err != nil {
				return errors.Join(err, builders.Wait())
			}
			e.cpu = func() time.Duration { return cpuOfChildren(postmaster) }
		}
		for i, scale := range []int{1, sweepGrowth} {
			builders.Go(func() (err error) {
				e.worlds[i], err = h.newWorld(ctx, dialect, scale, notes)
				return err
			})
		}
		engines = append(engines, e)
	}
	if err := builders.Wait(); err != nil {
		return err
	}

	err = h.sweep(ctx, engines, s.Only)
	for patterns := bufio.NewScanner(os.Stdin); s.Hold; {
		progress("%v\nwaiting for a pattern", errors.Join(err, h.report.writeTables(os.Stdout)))
		if h.report = (report{}); !patterns.Scan() {
			return patterns.Err()
		}
		if s.Only, err = regexp.Compile(patterns.Text()); err == nil {
			err = h.sweep(ctx, engines, s.Only)
		}
	}
	return err
}

// sweep goes on past an operation that fails.
func (h *harness) sweep(ctx context.Context, engines []*engine, only *regexp.Regexp) (failures error) {
	for _, e := range engines {
		for _, o := range operations() {
			if row := fmt.Sprintf("%s: %s", e.dialect, o.name); ctx.Err() == nil && (only == nil || only.MatchString(row)) {
				if err := h.weigh(ctx, e, o, row); err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", row, err))
				}
			}
		}
		for _, w := range e.worlds {
			failures = errors.Join(failures, w.stopServers())
		}
	}
	return errors.Join(failures, ctx.Err())
}

// weigh compares processor time, which other work on the machine hardly changes.
func (h *harness) weigh(ctx context.Context, e *engine, o operation, row string) error {
	var costs []float64
	for _, w := range e.worlds {
		if o.served && w.agent == nil {
			if err := w.startServers(ctx); err != nil {
				return err
			}
		}
		samples := h.rounds()
		if o.whole {
			samples = 1
		} else if _, err := o.run(ctx, w); err != nil { // fills the caches
			return err
		}
		servers := func() time.Duration { return e.cpu() + cpuOf(w.servers...) + cpuOf(w.relay.command.Process.Pid) }
		used := -servers()
		for range samples {
			process, err := o.run(ctx, w)
			if err != nil {
				return err
			}
			if process != nil {
				used += process.ProcessState.UserTime() + process.ProcessState.SystemTime()
			}
		}
		costs = append(costs, 1000*(used+servers()).Seconds()/float64(samples))
	}
	ratio, limit := max(costs[1], instantMillis)/max(costs[0], instantMillis), 2.0
	if o.whole {
		limit = 1.2 * sweepGrowth
	}
	h.report.observe(row, usualCPU, costs[0])
	h.report.observe(row, tenfoldCPU, costs[1])
	h.report.observe(row, growth, ratio)
	if ratio > limit {
		h.report.conclude(row, ratio, atMost(limit))
	}
	return nil
}

func operations() []operation {
	return slices.Concat(commandOperations(), hookOperations(), relayOperations(), servedOperations())
}
