package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// appendSuite measures records a second into one pool.
type appendSuite struct {
	Seconds float64         `help:"Time each run for this long (default: 3, or 1.5 with --quick)."`
	Engine  []ports.Dialect `enum:"sqlite,postgres" default:"sqlite,postgres" help:"Run relays on these engines."`
	Peer    bool            `negatable:"" default:"true" help:"Run NATS beside them."`

	Clients int  `group:"One cell" help:"Run only the cell that has this many clients."`
	Batch   int  `group:"One cell" default:"1" help:"Send this many records a request."`
	Full    bool `group:"One cell" help:"Also run on relays that hold a million records and nonces."`
}

// A cell is one shape of load, and the targets of the engines against the peer.
type cell struct {
	name string
	shape
	full    bool
	targets map[ports.Dialect]target
}

var (
	bulk  = shape{clients: 16, batch: 100}
	cells = []cell{
		{"64", shape{64, 1}, true, map[ports.Dialect]target{ports.SQLite: atLeast(2), ports.Postgres: atLeast(2)}},
		{"bulk", bulk, false, map[ports.Dialect]target{ports.SQLite: atLeast(3), ports.Postgres: atLeast(2)}},
		{"1", shape{1, 1}, false, map[ports.Dialect]target{ports.SQLite: atLeast(0.6)}},
	}
	fullTarget = atLeast(0.8)
)

// Validate is called by kong.
func (s *appendSuite) Validate() error {
	switch {
	case s.Clients == 0 && (s.Batch != 1 || s.Full):
		return errors.New("--batch and --full need --clients")
	case s.Clients < 0 || s.Clients >= wire.MaxDevices || s.Batch < 1 || s.Batch > wire.MaxRecords || s.Seconds < 0:
		return errors.New("choose 1 to 999 clients, 1 to 1,000 records a request, and a positive time")
	}
	return nil
}

// Run is called by kong.
func (s *appendSuite) Run(ctx context.Context, h *harness) error {
	for _, c := range s.cells() {
		if err := s.runCell(ctx, h, c); err != nil {
			return err
		}
		s.conclude(&h.report, c)
	}
	return nil
}

func (s *appendSuite) cells() []cell {
	if s.Clients == 0 {
		return cells
	}
	chosen := cell{name: fmt.Sprintf("%dx%d", s.Clients, s.Batch), shape: shape{s.Clients, s.Batch}}
	for _, c := range cells {
		if c.shape == chosen.shape {
			chosen = c
		}
	}
	chosen.full = s.Full
	return []cell{chosen}
}

func (c cell) peerRow() string                      { return "nats_" + c.name }
func (c cell) row(dialect ports.Dialect) string     { return string(dialect) + "_" + c.name }
func (c cell) fullRow(dialect ports.Dialect) string { return c.row(dialect) + "_full" }

// A contestant gets an empty server for each round, or keeps its full one.
type contestant struct {
	row   string
	start func() (recordLog, error)
	full  *fullRelay
}

func (s *appendSuite) contestants(ctx context.Context, h *harness, c cell, p *pool) ([]contestant, error) {
	var all []contestant
	if s.Peer {
		all = append(all, contestant{row: c.peerRow(), start: func() (recordLog, error) { return h.startNATS(ctx, c.batch > 1) }})
	}
	for _, dialect := range s.Engine {
		all = append(all, contestant{row: c.row(dialect), start: func() (recordLog, error) { return h.startRelay(ctx, dialect, p) }})
	}
	if !c.full {
		return all, nil
	}
	relays, err := h.startFullRelays(ctx, s.Engine, p)
	for _, full := range relays {
		all = append(all, contestant{row: c.fullRow(full.dialect), full: full})
	}
	return all, err
}

func (s *appendSuite) runCell(ctx context.Context, h *harness, c cell) error {
	p, err := newPool(max(c.clients, bulk.clients))
	if err != nil {
		return err
	}
	contestants, err := s.contestants(ctx, h, c, p)
	if err != nil {
		return err
	}
	duration := time.Duration(cmp.Or(s.Seconds, scaled(h, 3, 1.5)) * float64(time.Second))
	for round := range h.rounds() {
		supply, err := p.seal(c.shape, c.requestsFor(warmUp+duration))
		if err != nil {
			return err
		}
		for _, entrant := range inTurn(round, contestants) {
			if err := entrant.runRound(ctx, h, supply, duration); err != nil {
				return fmt.Errorf("%s, round %d: %w", entrant.row, round+1, err)
			}
		}
	}
	for _, entrant := range contestants {
		if entrant.full == nil {
			continue
		}
		if err := errors.Join(entrant.full.checkNonces(ctx), entrant.retire(ctx, h, entrant.full.ledger)); err != nil {
			return fmt.Errorf("%s: %w", entrant.row, err)
		}
	}
	return nil
}

// requestsFor returns how many requests each client needs to stay busy on two
// cores. A faster machine ends the run early, at the right rate.
func (s shape) requestsFor(duration time.Duration) int {
	const loneClient, allClients, allRecords = 5_000, 16_000, 150_000 // a second
	perSecond := min(loneClient*s.clients, allClients, allRecords/s.batch)
	return int(math.Ceil(float64(perSecond) * duration.Seconds() / float64(s.clients)))
}

func (c contestant) runRound(ctx context.Context, h *harness, supply [][]batch, duration time.Duration) error {
	if c.full != nil {
		return c.time(ctx, h, c.full.ledger, supply, duration)
	}
	log, err := c.start()
	if err != nil {
		return err
	}
	empty := &ledger{log: log}
	if err := c.time(ctx, h, empty, supply, duration); err != nil {
		return err
	}
	return c.retire(ctx, h, empty)
}

func (c contestant) time(ctx context.Context, h *harness, l *ledger, supply [][]batch, duration time.Duration) error {
	return l.write(supply, func(clients []sender) error {
		measured, err := load{clients, len(supply[0]), duration}.run(ctx)
		if err != nil {
			return err
		}
		rate := measured.perSecond * float64(len(supply[0][0].records))
		progress("%-18s %7.0f records/s", c.row, rate)
		h.report.observe(c.row, recordRate, rate)
		h.report.observe(c.row, latencyP50, measured.p50.Seconds()*1000)
		h.report.observe(c.row, latencyP99, measured.p99.Seconds()*1000)
		return nil
	})
}

// retire checks all that a server acknowledged, and stops it.
func (c contestant) retire(ctx context.Context, h *harness, l *ledger) error {
	if err := l.verify(ctx); err != nil {
		return l.log.explain(err)
	}
	peak, err := l.log.finish(ctx)
	h.report.observe(c.row, peakMemory, peak)
	return err
}

func (s *appendSuite) conclude(r *report, c cell) {
	worst := math.Inf(1)
	for _, dialect := range s.Engine {
		if s.Peer {
			r.conclude(c.row(dialect)+"_vs_nats", r.quotient(recordRate, c.row(dialect), c.peerRow()), c.targets[dialect])
		}
		if c.full {
			worst = min(worst, r.quotient(recordRate, c.fullRow(dialect), c.row(dialect)))
		}
	}
	if c.full {
		r.conclude("full_vs_empty", worst, fullTarget)
	}
}
