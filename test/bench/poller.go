package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

// pause paces the device and the pollers alike.
func pause(ctx context.Context) bool {
	return ports.SystemClock{}.Sleep(ctx, 10*time.Millisecond) == nil
}

// sightings are the moments of one failover, as a device sees it through the
// relay, and as pollers see it on the hosts themselves.
type sightings struct {
	mu           sync.Mutex
	acknowledged []time.Time

	lastOldCommit  time.Time
	leased         time.Time // another node holds the lease
	promoted       time.Time
	firstNewCommit time.Time
}

func (s *sightings) note(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(time.Now())
}

func (s *sightings) noteFirst(moment *time.Time) {
	s.note(func(now time.Time) {
		if moment.IsZero() {
			*moment = now
		}
	})
}

// pollHost commits on one host whenever it can. It never gives up on a commit,
// so one that waits for a standby returns as early as any could.
func (s *sightings) pollHost(ctx context.Context, n *patronitest.Node, old bool) {
	for pause(ctx) {
		conn, err := pgx.Connect(ctx, n.SuperuserURL())
		if err != nil {
			continue
		}
		for err == nil && pause(ctx) {
			err = s.tryCommit(ctx, conn, old)
		}
		_ = conn.PgConn().Conn().Close() // without a goodbye, which a frozen host would not take
	}
}

func (s *sightings) tryCommit(ctx context.Context, conn *pgx.Conn, old bool) error {
	var standby bool
	if err := conn.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby); err != nil || standby {
		return err
	}
	if !old {
		s.noteFirst(&s.promoted)
	}
	if _, err := conn.Exec(ctx, "SELECT pg_logical_emit_message(true, 'bench', '')"); err != nil {
		return err
	}
	if old {
		s.note(func(now time.Time) { s.lastOldCommit = now })
	} else {
		s.noteFirst(&s.firstNewCommit)
	}
	return nil
}

func (s *sightings) pollLease(ctx context.Context, roles patronitest.Roles) {
	for pause(ctx) {
		if holder, err := roles.Synchronous.LeaseHolder(ctx); err == nil && holder != roles.Leader.Name {
			s.noteFirst(&s.leased)
			return
		}
	}
}

// steadyAfter is the number of appends that show a relay to be serving.
const steadyAfter = 50

func (s *sightings) steady() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.acknowledged) < steadyAfter || s.lastOldCommit.IsZero() {
		return errors.New("nothing is being committed")
	}
	return nil
}

func (s *sightings) resumed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstNewCommit.IsZero() || s.leased.IsZero() {
		return errors.New("no other host commits")
	}
	if s.acknowledged[len(s.acknowledged)-steadyAfter].Before(s.firstNewCommit) {
		return errors.New("the device's appends have not resumed")
	}
	return nil
}

// deviceGap returns the acknowledgements on either side of the change of lease.
func (s *sightings) deviceGap() (before, after time.Time) {
	i, _ := slices.BinarySearchFunc(s.acknowledged, s.leased, time.Time.Compare)
	return s.acknowledged[i-1], s.acknowledged[i]
}
