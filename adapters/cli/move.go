package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
)

// AsNode runs work while this command is a node of the relay's cluster, so that
// a relay adopts its jobs if it dies.
type AsNode func(ctx context.Context, work func(*job.Node) error) error

type moveCommand struct {
	Pool    movePoolCommand    `cmd:"" help:"Move a pool to another shard."`
	Bucket  moveBucketCommand  `cmd:"" help:"Move buckets of nonces to another shard."`
	Status  moveStatusCommand  `cmd:"" help:"List the live moves, or show one move."`
	Resume  moveResumeCommand  `cmd:"" help:"Take over a move, and finish it."`
	Cancel  moveCancelCommand  `cmd:"" help:"Undo a move that has not flipped its route."`
	Cleanup moveCleanupCommand `cmd:"" help:"Remove the copy that a move left behind."`
}

type moveView struct {
	ID          ports.MoveID    `json:"id"`
	State       ports.MoveState `json:"state"`
	Pool        *ports.PoolID   `json:"pool,omitempty"`
	Source      ports.ShardName `json:"source"`
	Destination ports.ShardName `json:"destination"`
	Done        int64           `json:"done"`
	Total       int64           `json:"total"`
	PauseMS     float64         `json:"pause_ms"`
	Attempt     ports.Attempt   `json:"attempt"`
	UpdatedAt   time.Time       `json:"updated_at"`
}

func viewMove(m ports.Move) moveView {
	return moveView{
		ID: m.ID, State: m.State, Pool: m.Pool, Source: m.Source, Destination: m.Destination, Done: m.Done, Total: m.Total,
		PauseMS: milliseconds(m.Pause), Attempt: m.Attempt, UpdatedAt: m.UpdatedAt.UTC(),
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// cargoName says what a move or a step of a plan carries.
func cargoName(pool *ports.PoolID, buckets int64) string {
	switch {
	case pool != nil:
		return pool.String()
	case buckets == 1:
		return "1 bucket"
	}
	return fmt.Sprintf("%d buckets", buckets)
}

func writeMoves(p *page, moves []moveView) {
	p.row("ID", "WHAT", "FROM", "TO", "STATE", "PROGRESS", "PAUSE")
	for _, m := range moves {
		pause := "-"
		if m.PauseMS > 0 {
			pause = fmt.Sprintf("%.1f ms", m.PauseMS)
		}
		p.row(m.ID, cargoName(m.Pool, m.Total), m.Source, m.Destination, m.State, fmt.Sprintf("%d/%d", m.Done, m.Total), pause)
	}
}

func (t *Terminal) printMove(m ports.Move) error {
	return t.print(viewMove(m), func(p *page) {
		writeMoves(p, []moveView{viewMove(m)})
		if m.State.Live() {
			p.next("To see who runs it, and its last error:", "tarn job list")
		}
	})
}

// printCarried shows a move that this command has just ended.
func (t *Terminal) printCarried(m ports.Move) error {
	return t.print(viewMove(m), func(p *page) {
		writeMoves(p, []moveView{viewMove(m)})
		if m.Pool != nil {
			p.next(fmt.Sprintf("A relay removes the old copy on %s a day after the move. To remove it sooner:", m.Source), "tarn move cleanup "+m.ID.String())
		}
	})
}

// runMoves makes this command a node for work, and shows one bar after another.
func (t *Terminal) runMoves(ctx context.Context, asNode AsNode, work func(*job.Node, move.Watch) error) error {
	clearBar := func() {}
	defer func() { clearBar() }()
	watch := func(m ports.Move) (bar ports.Progress) {
		clearBar()
		bar, clearBar = t.progress(fmt.Sprintf("%s: %s to %s", m.ID, cargoName(m.Pool, m.Total), m.Destination))
		return bar
	}
	if err := asNode(ctx, func(node *job.Node) error { return work(node, watch) }); err != nil {
		return stoppedWaiting(ctx, err, "a running relay finishes what has begun; `tarn move status` lists that, and `tarn move cancel ID` undoes it")
	}
	return nil
}

// carry runs moves in the foreground.
func (t *Terminal) carry(ctx context.Context, mover *move.Mover, asNode AsNode, orders ...move.Order) (moves []ports.Move, err error) {
	if len(orders) == 0 {
		return nil, nil
	}
	err = t.runMoves(ctx, asNode, func(node *job.Node, watch move.Watch) (err error) {
		moves, err = mover.Carry(ctx, node, orders, watch)
		return err
	})
	return moves, err
}

func (t *Terminal) carryOne(ctx context.Context, mover *move.Mover, asNode AsNode, order move.Order) error {
	moves, err := t.carry(ctx, mover, asNode, order)
	if err != nil {
		return err
	}
	return t.printCarried(moves[0])
}

type movePoolCommand struct {
	Pool  string          `arg:"" help:"The pool's ID."`
	Shard ports.ShardName `arg:"" help:"The shard to move it to."`
}

func (c *movePoolCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover, asNode AsNode) error {
	id, ok := ports.ParsePoolID(strings.TrimSpace(c.Pool))
	if !ok {
		return move.ErrPoolUnknown.Withf("%q is not a pool's ID, and a relay does not know pools' names", c.Pool)
	}
	return terminal.carryOne(ctx, mover, asNode, move.Order{Pool: &id, Destination: c.Shard})
}

type moveBucketCommand struct {
	Buckets ports.BucketRange `arg:"" help:"A bucket from 0 to 4095, or a range such as 0-255."`
	Shard   ports.ShardName   `arg:"" help:"The shard to move them to."`
}

func (c *moveBucketCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover, asNode AsNode) error {
	return terminal.carryOne(ctx, mover, asNode, move.Order{Buckets: c.Buckets.Set(), Destination: c.Shard})
}

type moveStatusCommand struct {
	ID *ports.MoveID `arg:"" optional:"" help:"A move, live or ended."`
}

func (c *moveStatusCommand) Run(ctx Diagnosis, terminal *Terminal, mover *move.Mover) error {
	if c.ID != nil {
		m, err := mover.Get(ctx, *c.ID)
		if err != nil {
			return err
		}
		return terminal.printMove(m)
	}
	live, err := mover.Live(ctx)
	if err != nil {
		return err
	}
	all, pools, buckets := ports.Map(live, viewMove), []moveView{}, []moveView{}
	for _, view := range all {
		if view.Pool != nil {
			pools = append(pools, view)
		} else {
			buckets = append(buckets, view)
		}
	}
	return terminal.print(map[string][]moveView{"pool_moves": pools, "bucket_moves": buckets}, func(p *page) {
		if len(all) == 0 {
			p.linef("Nothing is moving.")
			return
		}
		writeMoves(p, all)
	})
}

type moveArgument struct {
	ID ports.MoveID `arg:"" help:"The move's ID."`
}

type moveResumeCommand struct{ moveArgument }

func (c *moveResumeCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover, asNode AsNode) error {
	var m ports.Move
	err := terminal.runMoves(ctx, asNode, func(node *job.Node, watch move.Watch) (err error) {
		m, err = mover.Resume(ctx, node, c.ID, watch)
		return err
	})
	if err != nil {
		return err
	}
	return terminal.printCarried(m)
}

type moveCancelCommand struct{ moveArgument }

func (c *moveCancelCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover) error {
	m, err := mover.Cancel(ctx, c.ID)
	if err != nil {
		return err
	}
	return terminal.printMove(m)
}

type moveCleanupCommand struct{ moveArgument }

func (c *moveCleanupCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover) error {
	m, err := mover.Cleanup(ctx, c.ID)
	if err != nil {
		return err
	}
	return terminal.print(viewMove(m), func(p *page) {
		switch {
		case m.Pool == nil:
			p.linef("%s moved buckets, which need no clean-up: their old nonces expire.", m.ID)
		case m.State == ports.MoveDone:
			p.linef("Removed the old copy of %s from %s.", m.Pool, m.Source)
		default:
			p.linef("Removed the partial copy of %s from %s.", m.Pool, m.Destination)
		}
	})
}
