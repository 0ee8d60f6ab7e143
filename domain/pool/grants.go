package pool

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

var errNoSuchGrant = ports.NewError(ports.NotFound, "grant_unknown", "this relay has no such grant", "`tarn grant list` shows their IDs")

// GrantID names a grant without giving away its code.
type GrantID string

// GrantIDOf returns the ID of the grant that has this key.
func GrantIDOf(key ports.PublicKey) GrantID {
	return GrantID("grt_" + ports.Base32.EncodeToString(key[:10]))
}

// GrantState says whether a grant can create a pool, or why not.
type GrantState string

// The states of a grant.
const (
	GrantOpen    GrantState = "open"
	GrantUsed    GrantState = "used"
	GrantRevoked GrantState = "revoked"
	GrantExpired GrantState = "expired"
)

var grantRefusals = map[GrantState]error{GrantUsed: wire.ErrGrantUsed, GrantRevoked: wire.ErrGrantRevoked, GrantExpired: wire.ErrGrantExpired}

// StateOf returns a grant's state.
func StateOf(grant ports.Grant, now time.Time) GrantState {
	switch {
	case grant.Pool != nil:
		return GrantUsed
	case grant.Revoked:
		return GrantRevoked
	case !grant.Operator && !now.Before(grant.ExpiresAt):
		return GrantExpired
	}
	return GrantOpen
}

// usableGrant also accepts the grant that this very pool used: its receipt.
func usableGrant(ctx context.Context, tx ports.ControlTx, key ports.PublicKey, pool ports.PoolID, now time.Time) (ports.Grant, error) {
	grant, err := tx.Grants.Get(ctx, key)
	if err != nil || grant.Pool != nil && *grant.Pool == pool {
		return grant, orIfMissing(err, wire.ErrGrantUnknown)
	}
	return grant, grantRefusals[StateOf(grant, now)]
}

// Grants is how an operator decides who may create pools.
type Grants struct {
	control ports.ControlStore
	clock   ports.Clock
}

// NewGrants returns the grants of the relay that has this control store.
func NewGrants(control ports.ControlStore, clock ports.Clock) *Grants { return &Grants{control, clock} }

// Issue returns a new one-use grant. Its label becomes the pool's.
func (g *Grants) Issue(ctx context.Context, label string, lifetime time.Duration) (wire.Grant, ports.Grant, error) {
	secret, now := wire.NewGrant(), g.clock.Now().Truncate(time.Millisecond).UTC()
	grant := ports.Grant{Key: secret.PublicKey(), Label: label, IssuedAt: now, ExpiresAt: now.Add(lifetime)}
	return secret, grant, g.control.Update(ctx, func(tx ports.ControlTx) error { return tx.Grants.Put(ctx, grant) })
}

// CreateCommand returns what a grant's holder runs, for the relay at url.
func CreateCommand(url string, grant wire.Grant) string {
	return "tarn pool create team --relay " + url + " --grant " + grant.Code()
}

// List returns all grants, the oldest first.
func (g *Grants) List(ctx context.Context) (grants []ports.Grant, err error) {
	err = g.control.View(ctx, func(tx ports.ControlTx) error {
		grants, err = tx.Grants.List(ctx)
		return err
	})
	return grants, err
}

// Revoke makes an unused grant, or the operator token, worthless.
func (g *Grants) Revoke(ctx context.Context, id GrantID) error {
	return g.control.Update(ctx, func(tx ports.ControlTx) error {
		grants, err := tx.Grants.List(ctx)
		i := slices.IndexFunc(grants, func(grant ports.Grant) bool { return GrantIDOf(grant.Key) == id })
		switch {
		case err != nil:
			return err
		case i < 0:
			return errNoSuchGrant
		case grants[i].Pool != nil:
			return wire.ErrGrantUsed.Withf("the grant has created %s", grants[i].Pool).WithHint("")
		}
		grants[i].Revoked = true
		return tx.Grants.Put(ctx, grants[i])
	})
}

// HasPools reports whether any pool was ever created.
func (g *Grants) HasPools(ctx context.Context) (has bool, err error) {
	err = g.control.View(ctx, func(tx ports.ControlTx) error {
		counts, err := tx.Routes.Counts(ctx)
		for _, count := range counts {
			has = has || count.Pools > 0
		}
		return err
	})
	return has, err
}
