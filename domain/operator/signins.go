// Package operator decides who may use a relay's console. All of its state is in
// the control database, so any process serves any operator.
package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime = 8 * time.Hour
	// LinkLifetime is how long an unused link works.
	LinkLifetime = 10 * time.Minute
	// MaxSignIns bounds the browsers, and the unused links. The oldest gives way.
	MaxSignIns = 64

	linkPrefix    = "tarn_link_"
	sessionPrefix = "tarn_session_"
	secretBytes   = 20
)

// Why someone is not let in.
var (
	ErrWrongToken = ports.NewError(ports.Denied, "operator_token_wrong", "that is not this relay's operator token", "paste all of it; if it is lost, `tarn operator rotate` makes another")
	ErrLinkSpent  = ports.NewError(ports.Denied, "link_spent", "this link was used, or has expired", "`tarn operator link` prints another")
	ErrSignedOut  = ports.NewError(ports.Denied, "signed_out", "this sign-in has ended", "sign in again")
)

// SignIns lets operators in. A sign-in lasts no longer than the operator token
// under which it was made, and does not survive a restore of the relay.
type SignIns struct {
	control     ports.ControlStore
	incarnation ports.Incarnation
	clock       ports.Clock
}

// NewSignIns returns the sign-ins of the relay that has these shards.
func NewSignIns(shards *route.Shards, clock ports.Clock) *SignIns {
	return &SignIns{shards.Control(), shards.Identity.Incarnation, clock}
}

// Link returns a code that signs one browser in.
func (s *SignIns) Link(ctx context.Context) (code string, expires time.Time, err error) {
	code, link := s.mint(linkPrefix, LinkLifetime)
	link.Link = true
	return code, link.ExpiresAt, s.control.Update(ctx, func(tx ports.ControlTx) (err error) {
		if link.Token, err = pool.OperatorKey(ctx, tx); err != nil {
			return err
		}
		return add(ctx, tx, link)
	})
}

// SignIn trades the operator token, or a link's code, for a session's token.
func (s *SignIns) SignIn(ctx context.Context, secret string) (token string, expires time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	// A stranger gets no further than a read, and so never holds the control lock.
	err = s.control.View(ctx, func(tx ports.ControlTx) error {
		_, err := s.credential(ctx, tx, secret)
		return err
	})
	if err != nil {
		return "", time.Time{}, err
	}
	token, session := s.mint(sessionPrefix, SessionLifetime)
	return token, session.ExpiresAt, s.control.Update(ctx, func(tx ports.ControlTx) error {
		shown, err := s.credential(ctx, tx, secret)
		if err == nil && shown.Link {
			err = tx.SignIns.Delete(ctx, shown.Hash)
		}
		if err != nil {
			return err
		}
		session.Token = shown.Token
		return add(ctx, tx, session)
	})
}

// credential returns the link that secret is, or else just the operator token.
func (s *SignIns) credential(ctx context.Context, tx ports.ControlTx, secret string) (ports.SignIn, error) {
	if hash, ok := s.hash(linkPrefix, secret); ok {
		return s.find(ctx, tx, hash, ErrLinkSpent)
	}
	token, err := wire.ParseGrant(secret)
	if err != nil {
		return ports.SignIn{}, ErrWrongToken
	}
	return ports.SignIn{Token: token.PublicKey()}, checkToken(ctx, tx, token.PublicKey(), ErrWrongToken)
}

// Check returns nil while a session lasts. It waits for no standby, since that is
// when an operator most wants to look; whatever the operator changes does wait.
func (s *SignIns) Check(ctx context.Context, token string) error {
	hash, ok := s.hash(sessionPrefix, token)
	if !ok {
		return ErrSignedOut
	}
	ctx, cancel := context.WithTimeout(ports.Diagnosing(ctx), route.Patience)
	defer cancel()
	return s.control.View(ctx, func(tx ports.ControlTx) error {
		_, err := s.find(ctx, tx, hash, ErrSignedOut)
		return err
	})
}

// SignOut ends a session on every process.
func (s *SignIns) SignOut(ctx context.Context, token string) error {
	hash, _ := s.hash(sessionPrefix, token)
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	return s.control.Update(ctx, func(tx ports.ControlTx) error { return tx.SignIns.Delete(ctx, hash) })
}

// Duties returns the recurring work that sign-ins need.
func (s *SignIns) Duties() []job.Duty {
	return []job.Duty{{Name: "pruning sign-ins", Every: LinkLifetime, LeaderOnly: true, Run: s.Prune}}
}

// Prune deletes the sign-ins that have expired.
func (s *SignIns) Prune(ctx context.Context) error {
	return s.control.Update(ctx, func(tx ports.ControlTx) error {
		all, err := tx.SignIns.List(ctx)
		for ; err == nil && len(all) > 0 && s.expired(all[0]); all = all[1:] {
			err = tx.SignIns.Delete(ctx, all[0].Hash)
		}
		return err
	})
}

func (s *SignIns) expired(signIn ports.SignIn) bool { return !s.clock.Now().Before(signIn.ExpiresAt) }

func (s *SignIns) mint(prefix string, lifetime time.Duration) (string, ports.SignIn) {
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret)
	code := wire.EncodeCode(prefix, secret)
	hash, _ := s.hash(prefix, code)
	return code, ports.SignIn{Hash: hash, ExpiresAt: s.clock.Now().Add(lifetime).Truncate(time.Millisecond).UTC()}
}

// hash covers the prefix, so a link is no session, and the incarnation, so a
// restore revives no sign-in that had ended.
func (s *SignIns) hash(prefix, code string) (ports.Hash, bool) {
	secret, ok := wire.DecodeCode(prefix, code)
	return ports.HashOf("tarn/v1/sign-in/"+prefix, s.incarnation[:], secret), ok
}

func (s *SignIns) find(ctx context.Context, tx ports.ControlTx, hash ports.Hash, refusal error) (ports.SignIn, error) {
	signIn, err := tx.SignIns.Get(ctx, hash)
	switch {
	case errors.Is(err, ports.ErrNoRow), err == nil && s.expired(signIn):
		return signIn, refusal
	case err != nil:
		return signIn, err
	}
	return signIn, checkToken(ctx, tx, signIn.Token, refusal)
}

func checkToken(ctx context.Context, tx ports.ControlTx, key ports.PublicKey, refusal error) error {
	grant, err := tx.Grants.Get(ctx, key)
	if errors.Is(err, ports.ErrNoRow) || err == nil && !pool.IsOperatorToken(grant) {
		return refusal
	}
	return err
}

// add stores a sign-in, in place of the oldest of its kind if there are too many.
func add(ctx context.Context, tx ports.ControlTx, signIn ports.SignIn) error {
	all, err := tx.SignIns.List(ctx)
	kept := 0
	for i := len(all) - 1; err == nil && i >= 0; i-- {
		if all[i].Link != signIn.Link {
			continue
		}
		if kept++; kept >= MaxSignIns {
			err = tx.SignIns.Delete(ctx, all[i].Hash)
		}
	}
	if err != nil {
		return err
	}
	return tx.SignIns.Add(ctx, signIn)
}
