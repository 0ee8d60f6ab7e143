package pool

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// ErrNoOperator means that the operator token was revoked, or is not made yet.
var ErrNoOperator = ports.NewError(ports.Conflict, "operator_token_missing", "this relay has no operator token", "`tarn operator rotate` makes one")

// IsOperatorToken reports whether a grant is an operator token in force.
func IsOperatorToken(grant ports.Grant) bool { return grant.Operator && !grant.Revoked }

// OperatorKey returns the public half of the operator token.
func OperatorKey(ctx context.Context, tx ports.ControlTx) (ports.PublicKey, error) {
	grants, err := tx.Grants.List(ctx)
	if err != nil {
		return ports.PublicKey{}, err
	}
	if i := slices.IndexFunc(grants, IsOperatorToken); i >= 0 {
		return grants[i].Key, nil
	}
	return ports.PublicKey{}, ErrNoOperator
}

// A TokenKeeper stores a new operator token, before the relay accepts it.
type TokenKeeper func(wire.Grant) error

// EnsureOperator gives a relay that has no operator token a new one.
func (g *Grants) EnsureOperator(ctx context.Context, keep TokenKeeper) error {
	return g.control.Update(ctx, func(tx ports.ControlTx) error {
		if _, err := OperatorKey(ctx, tx); !errors.Is(err, ErrNoOperator) {
			return err
		}
		return g.addOperator(ctx, tx, wire.NewGrant(), keep)
	})
}

// RotateOperator revokes the operator token, and returns the one that replaces it.
func (g *Grants) RotateOperator(ctx context.Context, keep TokenKeeper) (wire.Grant, error) {
	token := wire.NewGrant()
	return token, g.control.Update(ctx, func(tx ports.ControlTx) error {
		grants, err := tx.Grants.List(ctx)
		for _, grant := range grants {
			if err == nil && IsOperatorToken(grant) {
				grant.Revoked = true
				err = tx.Grants.Put(ctx, grant)
			}
		}
		if err != nil {
			return err
		}
		return g.addOperator(ctx, tx, token, keep)
	})
}

// addOperator calls keep last, so that only a failed commit leaves it a token that
// the relay does not know.
func (g *Grants) addOperator(ctx context.Context, tx ports.ControlTx, token wire.Grant, keep TokenKeeper) error {
	now := g.clock.Now()
	if err := tx.Grants.Put(ctx, ports.Grant{Key: token.PublicKey(), Operator: true, Label: "operator token", IssuedAt: now, ExpiresAt: now}); err != nil {
		return err
	}
	return keep(token)
}
