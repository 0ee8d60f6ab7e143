package operator_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

type scene struct {
	*testing.T
	*operator.SignIns
	relay *relaytest.Relay
	token wire.Grant
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{T: t, relay: relaytest.Start(t)}
	s.SignIns = operator.NewSignIns(s.relay.Shards, s.relay.Clock)
	s.rotate()
	return s
}

func (s *scene) want(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s *scene) rotate() {
	var err error
	s.token, err = s.relay.Grants.RotateOperator(s.Context(), func(wire.Grant) error { return nil })
	s.want(err, nil)
}

func (s *scene) signIn(secret string, want error) string {
	s.Helper()
	session, _, err := s.SignIn(s.Context(), secret)
	s.want(err, want)
	return session
}

func (s *scene) link() string {
	code, _, err := s.Link(s.Context())
	s.want(err, nil)
	return code
}

func (s *scene) stored() (count int) {
	s.want(s.relay.Shards.Control().View(s.Context(), func(tx ports.ControlTx) error {
		all, err := tx.SignIns.List(s.Context())
		count = len(all)
		return err
	}), nil)
	return count
}

func TestOnlyTheOperatorTokenSignsIn(t *testing.T) {
	s := newScene(t)
	session := s.signIn(" \ufeff"+s.token.Code()+"\r\n", nil)
	s.want(s.Check(t.Context(), session), nil)
	for _, secret := range []string{"", "\x00\xff", s.relay.Grant(t).Code(), wire.NewGrant().Code(), s.token.PublicKey().String(), session} {
		s.signIn(secret, operator.ErrWrongToken)
	}
	for _, cookie := range []string{"", s.token.Code(), s.link()} {
		s.want(s.Check(t.Context(), cookie), operator.ErrSignedOut)
	}
	s.want(s.SignOut(t.Context(), session), nil)
	s.want(s.Check(t.Context(), session), operator.ErrSignedOut)
}

func TestALinkAdmitsOneOfManyBrowsers(t *testing.T) {
	s := newScene(t)
	link := s.link()
	var admitted atomic.Int64
	var browsers sync.WaitGroup
	for range 8 {
		browsers.Go(func() {
			if _, _, err := s.SignIn(t.Context(), link); err == nil {
				admitted.Add(1)
			} else if !errors.Is(err, operator.ErrLinkSpent) {
				t.Error(err)
			}
		})
	}
	if browsers.Wait(); admitted.Load() != 1 {
		t.Errorf("%d browsers were admitted", admitted.Load())
	}
}

func TestSignInsExpireAndArePruned(t *testing.T) {
	s := newScene(t)
	session, link := s.signIn(s.token.Code(), nil), s.link()
	s.relay.Clock.Advance(operator.LinkLifetime)
	s.signIn(link, operator.ErrLinkSpent)
	s.want(s.Prune(t.Context()), nil)
	s.want(s.Check(t.Context(), session), nil)
	if s.stored() != 1 {
		t.Errorf("%d sign-ins are stored, want the session", s.stored())
	}
	s.relay.Clock.Advance(operator.SessionLifetime - operator.LinkLifetime)
	s.want(s.Check(t.Context(), session), operator.ErrSignedOut)
}

func TestSignInsEndWithTheirToken(t *testing.T) {
	s := newScene(t)
	old := s.token
	byToken, byLink, link := s.signIn(old.Code(), nil), s.signIn(s.link(), nil), s.link()

	unwritable := errors.New("the token cannot be stored")
	_, err := s.relay.Grants.RotateOperator(t.Context(), func(wire.Grant) error { return unwritable })
	s.want(err, unwritable)
	s.want(s.Check(t.Context(), byToken), nil)

	s.rotate()
	s.want(s.Check(t.Context(), byToken), operator.ErrSignedOut)
	s.want(s.Check(t.Context(), byLink), operator.ErrSignedOut)
	s.signIn(link, operator.ErrLinkSpent)
	s.signIn(old.Code(), operator.ErrWrongToken)

	session := s.signIn(s.token.Code(), nil)
	s.want(s.relay.Grants.Revoke(t.Context(), pool.GrantIDOf(s.token.PublicKey())), nil)
	s.want(s.Check(t.Context(), session), operator.ErrSignedOut)
	_, _, err = s.Link(t.Context())
	s.want(err, pool.ErrNoOperator)
}

func TestARestoreEndsSignIns(t *testing.T) {
	s := newScene(t)
	session := s.signIn(s.token.Code(), nil)
	s.relay.Shards.Identity.Incarnation[0]++
	s.want(operator.NewSignIns(s.relay.Shards, s.relay.Clock).Check(t.Context(), session), operator.ErrSignedOut)
}

func TestTheOldestSessionGivesWay(t *testing.T) {
	s := newScene(t)
	link := s.link()
	var sessions []string
	for range operator.MaxSignIns + 1 {
		sessions = append(sessions, s.signIn(s.token.Code(), nil))
		s.relay.Clock.Advance(time.Millisecond)
	}
	s.want(s.Check(t.Context(), sessions[0]), operator.ErrSignedOut)
	s.want(s.Check(t.Context(), sessions[1]), nil)
	if s.signIn(link, nil); s.stored() != operator.MaxSignIns {
		t.Errorf("%d sign-ins are stored", s.stored())
	}
}
