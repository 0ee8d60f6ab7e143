package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tarnmem/tarn/ports"
)

const healthTimeout = 2 * time.Second

// barrier shows that what was read is replicated. A restart or a cancelled wait
// makes commits visible that no standby has; but a standby receives the log in
// order, so one that confirms a later commit has them all.
type barrier struct {
	// pool has one connection, since readers wait with theirs in hand.
	pool       *pgxpool.Pool
	proof      atomic.Pointer[proof]
	committing atomic.Bool

	mu      sync.Mutex
	next    *round // has not begun, so any reader may still join it
	running bool
}

// round is one commit, shared by all who joined before it began.
type round struct {
	done     chan struct{}
	server   server
	readOnly bool
	ports.Health
}

// proof spares readers a round while no transaction has ended since a confirmed
// commit began, except that commit itself.
type proof struct {
	server server
	ended  int64
	// A crash may set the count back, and ends every session. So the proof holds
	// for the sessions that were there when it was made.
	lastSession int64
}

// covers may be asked only about a snapshot that is younger than the proof.
func (p *proof) covers(s *session, snapshot finding) bool {
	return p != nil && p.server == *s.server.Load() && s.number <= p.lastSession && snapshot.ended == p.ended
}

func (db *database) mustConfirm(ctx context.Context) bool {
	return db.synchronous.Load() && !ports.IsDiagnosing(ctx)
}

// beginConfirmed begins a read, and returns once its snapshot is replicated.
func (db *database) beginConfirmed(ctx context.Context, conn *pgx.Conn) error {
	s, earlier := sessionOf(conn), db.barrier.proof.Load()
	snapshot, err := beginProbed(ctx, conn, beginRead, fullProbe)
	if err != nil || !snapshot.synchronous || earlier.covers(s, snapshot) {
		return err
	}
	return db.confirm(ctx, *s.server.Load())
}

// conclude returns the outcome of work that read on a server and committed
// nothing, once what it read is replicated. A refusal is an answer too.
func (db *database) conclude(ctx context.Context, on server, outcome error) error {
	outcome = db.translate(outcome)
	if !db.mustConfirm(ctx) || outcome != nil && (ctx.Err() != nil || ports.Classify(outcome).Kind.Retryable()) {
		return outcome
	}
	if err := db.confirm(ctx, on); err != nil {
		return err
	}
	return outcome
}

var errFailedOver = errors.New("the primary changed during a read")

// confirm returns nil once all that is visible on a server is replicated.
func (db *database) confirm(ctx context.Context, on server) error {
	ctx, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	var absent error
	for {
		r := db.joinRound()
		select {
		case <-r.done:
		case <-ctx.Done():
			if absent != nil {
				return absent
			}
			return db.stalled(ctx)
		}
		switch {
		case errors.Is(r.Problem, ports.ErrNoStandby):
			absent = r.Problem
			db.watch.pause(ctx, searchPause)
		case r.Problem == nil && r.server != on:
			return db.unavailable(errFailedOver)
		default:
			return r.Problem
		}
	}
}

// Health implements [ports.Database].
func (db *database) Health(ctx context.Context) ports.Health {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	r := db.joinRound()
	select {
	case <-r.done:
	case <-ctx.Done():
		return ports.Health{Problem: db.stalled(ctx)}
	}
	if r.Problem == nil && r.readOnly {
		return ports.Health{Problem: db.unavailable(errReadOnly), Server: r.Server}
	}
	return r.Health
}

// stalled says why a round has outlasted ctx.
func (db *database) stalled(ctx context.Context) error {
	if db.barrier.committing.Load() {
		return ports.ErrNoStandby.Withf("no synchronous standby of %s confirms commits", db.url)
	}
	if _, err := db.watch.target(); err != nil {
		return err
	}
	return db.unavailable(ctx.Err())
}

func (db *database) joinRound() *round {
	b := &db.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = &round{done: make(chan struct{})}
	}
	if !b.running {
		b.running = true
		go func() {
			for r := b.take(); r != nil; r = b.take() {
				r.Problem = db.runRound(r)
				close(r.done)
			}
		}()
	}
	return b.next
}

func (b *barrier) take() (r *round) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, b.next = b.next, nil
	b.running = r != nil
	return r
}

func (db *database) runRound(r *round) error {
	var found finding
	conn, err := db.begin(db.life, db.barrier.pool, func(conn *pgx.Conn) (err error) {
		if found, err = beginProbed(db.life, conn, beginWrite, fullProbe); err == nil && found.timeline == 0 {
			return db.demoted(conn)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer release(conn)
	s := sessionOf(conn.Conn())
	r.server, r.readOnly = *s.server.Load(), found.readOnly
	state, err := db.admit(s.host, r.server, found)
	if r.Server = &state; err != nil || !found.synchronous {
		return err
	}
	// A commit that waits keeps its server process even after ours has ended, and
	// a few hundred short commands would leave the server no connection.
	if !found.followed {
		return ports.ErrNoStandby.Withf("no standby is connected to the primary of %s", db.url)
	}
	defer context.AfterFunc(db.life, s.sever)()
	db.barrier.committing.Store(true)
	defer db.barrier.committing.Store(false)
	if err := db.commit(conn.Conn(), new(pgx.Batch), found); !errors.Is(err, ports.ErrOutcomeUnknown) {
		return err
	}
	return db.unavailable(errors.New("its wait for a standby was cut short"))
}
