package postgres

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres/controldb"
	"github.com/tarnmem/tarn/ports"
)

type signInTable controlTable

func signInOf(row controldb.SignIn) ports.SignIn {
	return ports.SignIn{Hash: ports.Hash(row.Hash), Link: row.Link, Token: ports.PublicKey(row.Token), ExpiresAt: ports.FromMillis(row.ExpiresAt)}
}

func (t signInTable) Get(ctx context.Context, hash ports.Hash) (ports.SignIn, error) {
	row, err := t.q.SignInGet(ctx, hash[:])
	if err != nil {
		return ports.SignIn{}, t.db.translate(err)
	}
	return signInOf(row), nil
}

func (t signInTable) List(ctx context.Context) ([]ports.SignIn, error) {
	rows, err := t.q.SignInList(ctx)
	return ports.Map(rows, signInOf), err
}

func (t signInTable) Add(ctx context.Context, s ports.SignIn) error {
	return t.q.SignInAdd(ctx, controldb.SignInAddParams{Hash: s.Hash[:], Link: s.Link, Token: s.Token[:], ExpiresAt: ports.Millis(s.ExpiresAt)})
}

func (t signInTable) Delete(ctx context.Context, hash ports.Hash) error {
	return t.q.SignInDelete(ctx, hash[:])
}

type trafficLog controlTable

func (l trafficLog) Since(ctx context.Context, start time.Time) ([]ports.TrafficMinute, error) {
	rows, err := l.q.TrafficList(ctx, ports.Millis(start))
	return ports.Map(rows, func(row controldb.Traffic) ports.TrafficMinute {
		return ports.TrafficMinute{Start: ports.FromMillis(row.Minute), Served: row.Served, Refused: row.Refused, Failed: row.Failed, Latencies: row.Latencies}
	}), err
}

func (l trafficLog) Put(ctx context.Context, m ports.TrafficMinute) error {
	return l.q.TrafficPut(ctx, controldb.TrafficPutParams{
		Minute: ports.Millis(m.Start), Served: m.Served, Refused: m.Refused, Failed: m.Failed, Latencies: m.Latencies,
	})
}

func (l trafficLog) Prune(ctx context.Context, oldest time.Time) error {
	return l.q.TrafficPrune(ctx, ports.Millis(oldest))
}
