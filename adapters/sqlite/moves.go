package sqlite

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/ports"
)

type moveLog controlTable

func moveOf(row controldb.Move) ports.Move {
	move := ports.Move{
		ID: ports.MoveID(row.ID), Source: ports.ShardName(row.Source), Destination: ports.ShardName(row.Destination),
		Generation: ports.Generation(row.Generation), Attempt: ports.Attempt(row.Attempt), State: ports.MoveState(row.State),
		Done: row.Done, Total: row.Total, Pause: time.Duration(row.PauseMicros) * time.Microsecond, UpdatedAt: ports.FromMillis(row.UpdatedAt),
	}
	if row.Pool != nil {
		move.Pool = (*ports.PoolID)(row.Pool)
	}
	copy(move.Buckets[:], row.Buckets)
	copy(move.Queued[:], row.Queued)
	return move
}

func (l moveLog) Get(ctx context.Context, id ports.MoveID) (ports.Move, error) {
	row, err := l.q.MoveGet(ctx, int64(id))
	return moveOf(row), l.db.translate(err)
}

func (l moveLog) Last(ctx context.Context) (ports.Move, error) {
	row, err := l.q.MoveLast(ctx)
	return moveOf(row), l.db.translate(err)
}

func (l moveLog) Live(ctx context.Context) ([]ports.Move, error) {
	rows, err := l.q.MoveListLive(ctx)
	return ports.Map(rows, moveOf), err
}

func (l moveLog) Ended(ctx context.Context, before ports.MoveID, limit int64) ([]ports.Move, error) {
	rows, err := l.q.MoveListEnded(ctx, controldb.MoveListEndedParams{BeforeID: int64(before), Most: limit})
	return ports.Map(rows, moveOf), err
}

func (l moveLog) Put(ctx context.Context, move ports.Move) error {
	row := controldb.MovePutParams{
		ID: int64(move.ID), Buckets: move.Buckets[:], Queued: move.Queued[:], Source: string(move.Source), Destination: string(move.Destination),
		Generation: int64(move.Generation), Attempt: int64(move.Attempt), State: string(move.State), Live: move.State.Live(),
		Done: move.Done, Total: move.Total, PauseMicros: move.Pause.Microseconds(), UpdatedAt: ports.Millis(move.UpdatedAt),
	}
	if move.Pool != nil {
		row.Pool, row.Buckets, row.Queued = move.Pool[:], []byte{}, []byte{}
	}
	return l.q.MovePut(ctx, row)
}

func moveMarkOf(generation, attempt, phase int64) ports.MoveMark {
	return ports.MoveMark{Generation: ports.Generation(generation), Attempt: ports.Attempt(attempt), Phase: ports.Phase(phase)}
}
