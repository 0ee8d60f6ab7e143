package sqlite

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/ports"
)

type grantBook controlTable

func grantOf(row controldb.Grant) ports.Grant {
	grant := ports.Grant{
		Key: ports.PublicKey(row.PublicKey), Operator: row.Operator, Label: string(row.Label), Revoked: row.Revoked,
		IssuedAt: time.UnixMilli(row.IssuedAt).UTC(), ExpiresAt: time.UnixMilli(row.ExpiresAt).UTC(),
	}
	if row.Pool != nil {
		grant.Pool = (*ports.PoolID)(row.Pool)
	}
	return grant
}

func (b grantBook) Get(ctx context.Context, key ports.PublicKey) (ports.Grant, error) {
	row, err := b.q.GrantGet(ctx, key[:])
	if err != nil {
		return ports.Grant{}, b.db.translate(err)
	}
	return grantOf(row), nil
}

func (b grantBook) List(ctx context.Context) ([]ports.Grant, error) {
	rows, err := b.q.GrantList(ctx)
	return ports.Map(rows, grantOf), err
}

func (b grantBook) Before(ctx context.Context, last ports.Grant, limit int64) ([]ports.Grant, error) {
	rows, err := b.q.GrantListBefore(ctx, controldb.GrantListBeforeParams{IssuedAt: last.IssuedAt.UnixMilli(), PublicKey: last.Key[:], Most: limit})
	return ports.Map(rows, grantOf), err
}

func (b grantBook) Put(ctx context.Context, grant ports.Grant) error {
	row := controldb.GrantPutParams{
		PublicKey: grant.Key[:], Operator: grant.Operator, Label: []byte(grant.Label), Revoked: grant.Revoked,
		IssuedAt: grant.IssuedAt.UnixMilli(), ExpiresAt: grant.ExpiresAt.UnixMilli(),
	}
	if grant.Pool != nil {
		row.Pool = grant.Pool[:]
	}
	return b.q.GrantPut(ctx, row)
}

type provisionLog controlTable

func provisionOf(row controldb.Provision) ports.Provision {
	return ports.Provision{Pool: ports.PoolID(row.Pool), Shard: ports.ShardName(row.Shard), Genesis: row.Genesis, Label: string(row.Label)}
}

func (l provisionLog) Get(ctx context.Context, pool ports.PoolID) (ports.Provision, error) {
	row, err := l.q.ProvisionGet(ctx, pool[:])
	if err != nil {
		return ports.Provision{}, l.db.translate(err)
	}
	return provisionOf(row), nil
}

func (l provisionLog) List(ctx context.Context) ([]ports.Provision, error) {
	rows, err := l.q.ProvisionList(ctx)
	return ports.Map(rows, provisionOf), err
}

func (l provisionLog) Put(ctx context.Context, p ports.Provision) error {
	return l.q.ProvisionPut(ctx, controldb.ProvisionPutParams{Pool: p.Pool[:], Shard: string(p.Shard), Genesis: p.Genesis, Label: []byte(p.Label)})
}

func (l provisionLog) Delete(ctx context.Context, pool ports.PoolID) error {
	return l.q.ProvisionDelete(ctx, pool[:])
}
