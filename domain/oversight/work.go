package oversight

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

// Grant is a grant as it stands now.
type Grant struct {
	ports.Grant
	ID    pool.GrantID
	State pool.GrantState
}

// Grants lists those that were issued before last, the newest first. A key that
// no grant has starts the list.
func (r Relay) Grants(ctx context.Context, last ports.PublicKey) (Page[Grant, ports.PublicKey], error) {
	grants, err := inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) ([]ports.Grant, error) {
		grant, err := tx.Grants.Get(ctx, last)
		if errors.Is(err, ports.ErrNoRow) {
			grant = ports.Grant{IssuedAt: time.UnixMilli(math.MaxInt64)}
		} else if err != nil {
			return nil, err
		}
		return tx.Grants.Before(ctx, grant, PageSize+1)
	})
	rows := ports.Map(grants, func(grant ports.Grant) Grant {
		return Grant{grant, pool.GrantIDOf(grant.Key), pool.StateOf(grant, r.Clock.Now())}
	})
	return pageOf(rows, func(grant Grant) ports.PublicKey { return grant.Key }), err
}

// LiveMove is a move, and the job that carries it on.
type LiveMove struct {
	ports.Move
	Job ports.Job // zero if it has none
}

// Moves is the live moves, and a page of the ended ones.
type Moves struct {
	Live  []LiveMove
	Ended Page[ports.Move, ports.MoveID]
}

// Moves lists the ended moves below an ID, or from the newest if that is zero.
func (r Relay) Moves(ctx context.Context, below ports.MoveID) (Moves, error) {
	if below == 0 {
		below = math.MaxInt64
	}
	return inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (moves Moves, _ error) {
		live, err := tx.Moves.Live(ctx)
		if err != nil {
			return moves, err
		}
		for _, m := range live {
			carrier, err := tx.Jobs.Get(ctx, move.JobID(move.MoveJob, m.ID))
			if err != nil && !errors.Is(err, ports.ErrNoRow) {
				return moves, err
			}
			moves.Live = append(moves.Live, LiveMove{m, carrier})
		}
		ended, err := tx.Moves.Ended(ctx, below, PageSize+1)
		moves.Ended = pageOf(ended, func(m ports.Move) ports.MoveID { return m.ID })
		return moves, err
	})
}

// Nodes lists the relay's processes, and the commands that run a job.
func (r Relay) Nodes(ctx context.Context) ([]job.NodeStatus, error) {
	return inControl(ctx, r, job.Nodes)
}

// Jobs lists those that are to run after last, in that order.
func (r Relay) Jobs(ctx context.Context, last ports.Job) (Page[job.Status, ports.Job], error) {
	return inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (page Page[job.Status, ports.Job], _ error) {
		nodes, err := job.Nodes(ctx, tx)
		if err != nil {
			return page, err
		}
		jobs, err := tx.Jobs.After(ctx, last, PageSize+1)
		return pageOf(r.Cluster.Describe(jobs, nodes), func(status job.Status) ports.Job { return status.Job }), err
	})
}

// Backups is the latest backup, beside this process's schedule.
type Backups struct {
	transfer.Standing
	Schedule ports.BackupConfig
}

// Backups asks only control.
func (r Relay) Backups(ctx context.Context) (Backups, error) {
	ctx, cancel := briefly(ctx)
	defer cancel()
	standing, err := transfer.StandingOf(ctx, r.Shards.Control(), r.Schedule, r.Clock.Now())
	return Backups{standing, r.Schedule}, err
}
