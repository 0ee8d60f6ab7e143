package httpapi_test

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func creating(t *testing.T, founder *relaytest.Device, grant wire.Grant) relaytest.Request {
	t.Helper()
	return founder.CreateRequest(founder.Genesis(t), grant)
}

// runJobs does what a relay's worker would, without the wait.
func (s *scene) runJobs() {
	s.t.Helper()
	var jobs []ports.Job
	expect(s.t, s.Shards.Control().View(s.t.Context(), func(tx ports.ControlTx) (err error) {
		jobs, err = tx.Jobs.List(s.t.Context())
		return err
	}), nil)
	for _, job := range jobs {
		expect(s.t, pool.Handlers(s.Shards)[pool.CreationJob].Run(s.t.Context(), job), nil)
	}
}

func TestAnInterruptedCreationIsFinished(t *testing.T) {
	// A creation writes its nonce, its reservation, a row, the genesis and the route.
	const reservation, writes = 2, 5
	onEachEngine(t, func(t *testing.T, s *scene) {
		for failing := int64(1); failing <= writes; failing++ {
			for _, finisher := range []string{"a retry", "the relay"} {
				if finisher == "the relay" && failing <= reservation {
					continue
				}
				t.Run(fmt.Sprintf("write %d fails, then %s", failing, finisher), func(t *testing.T) {
					founder, grant := s.Device(t), s.Grant(t)
					genesis := founder.Genesis(t)
					var written atomic.Int64
					s.intercept(func() error {
						if written.Add(1) == failing {
							return ports.ErrDatabase
						}
						return nil
					})
					expect(t, send(t, founder.CreateRequest(genesis, grant)), wire.ErrUnavailable)
					expect(t, errorOf(founder.PullAll(t.Context())), wire.ErrNotMember)
					if failing > reservation {
						expect(t, send(t, creating(t, s.Device(t), grant)), wire.ErrGrantUsed)
						s.Clock.Advance(48 * time.Hour) // the grant's end must not strand its pool
					}
					if finisher == "the relay" {
						s.runJobs()
					} else {
						expect(t, send(t, founder.CreateRequest(genesis, grant)), nil)
					}
					founder.Refresh(t)
					expectSeqs(t, founder, founder.Seal(t, "kept"), 1)
					expect(t, send(t, founder.CreateRequest(genesis, grant)), nil)
					expectLog(t, founder, "kept")
					if left := s.count("provisions") + s.count("jobs"); left != 0 {
						t.Errorf("%d provisions and jobs are left", left)
					}
				})
			}
		}
	})
}

func TestAGrantMakesOnePool(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		grant, relays := s.Grant(t), []*relaytest.Relay{s.Relay, relaytest.StartOn(t, s.database)}
		var requests []relaytest.Request
		for i := range 8 {
			requests = append(requests, creating(t, relays[i%2].Device(t), grant))
		}
		results, created := sendAll(t, requests...), 0
		for range requests {
			if err := <-results; err == nil {
				created++
			} else {
				expect(t, err, wire.ErrGrantUsed)
			}
		}
		if pools := s.count("pools") - 1; created != 1 || pools != 1 {
			t.Errorf("%d creations succeeded, and made %d pools", created, pools)
		}
	})
}

func TestAGrantSaysWhyItIsRefused(t *testing.T) {
	s := onSQLite(t)
	founder, revoked, expiring := s.Device(t), s.Grant(t), s.Grant(t)
	expect(t, s.Grants.Revoke(t.Context(), pool.GrantIDOf(revoked.PublicKey())), nil)
	expect(t, send(t, creating(t, founder, revoked)), wire.ErrGrantRevoked)

	// What one founder's request shows of a grant is no use for another pool.
	overheard := expiring.Authorize(ports.PoolID{1}, founder.Genesis(t).Bytes())
	body, err := json.Marshal(overheard)
	expect(t, err, nil)
	expect(t, send(t, founder.Sign(wire.CreateTarget(), body)), wire.ErrGrantUnknown)
	expect(t, send(t, s.Device(t).CreateRequest(founder.Genesis(t), expiring)), wire.ErrNotAuthor)

	s.Clock.Advance(24 * time.Hour)
	expect(t, send(t, creating(t, founder, expiring)), wire.ErrGrantExpired)
}

func TestTheOperatorTokenLastsUntilItIsRevoked(t *testing.T) {
	s := onSQLite(t)
	var tokens []wire.Grant
	ensure := func() {
		expect(t, s.Grants.EnsureOperator(t.Context(), func(token wire.Grant) error {
			tokens = append(tokens, token)
			return nil
		}), nil)
	}
	for range 2 {
		ensure()
		s.Clock.Advance(1000 * time.Hour)
		s.Device(t).Create(t, tokens[0])
	}
	expect(t, s.Grants.Revoke(t.Context(), pool.GrantIDOf(tokens[0].PublicKey())), nil)
	expect(t, send(t, creating(t, s.Device(t), tokens[0])), wire.ErrGrantRevoked)
	if ensure(); len(tokens) != 2 {
		t.Fatalf("the relay made %d tokens", len(tokens))
	}
	s.Device(t).Create(t, tokens[1])
}
