package replica

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// listEvery finds the pools that other processes join and leave.
	listEvery = time.Second
	// A whole sync does what no wait hears of, such as finishing a removal.
	wholeSyncEvery = 5 * time.Minute
	// A live pool's time of last sync is stored no more often than this.
	stampEvery = time.Minute

	shortestRest = 250 * time.Millisecond
	longestRest  = 30 * time.Second
	joiningRest  = 2 * time.Second
)

// KeepLive syncs each pool whenever it or its outbox has news, until ctx ends.
// Problems go to the log and to the pool's status, and are tried again.
func (d *Device) KeepLive(ctx context.Context, signals ports.Signals, log *slog.Logger) {
	var running sync.WaitGroup
	defer running.Wait()
	written := make(chan struct{}, 1)
	running.Go(func() {
		for rest := listEvery; ; rest = min(2*rest, longestRest) {
			err := signals.Listen(ctx, ports.TopicLocal, func() { ports.Nudge(written) }, func(ports.Signal) { ports.Nudge(written) })
			if d.Clock.Sleep(ctx, rest) != nil {
				return
			}
			log.WarnContext(ctx, "could not hear of other processes' writes", "error", err)
		}
	})
	followers := map[ports.PoolID]*follower{}
	for ctx.Err() == nil {
		if replicas, err := d.restore(ctx); err == nil {
			for _, replica := range replicas {
				if followers[replica.Pool] == nil {
					f := &follower{Device: d, pool: replica.Pool, log: log.With("pool", replica.Pool), written: make(chan struct{}, 1)}
					following, stop := context.WithCancel(ctx)
					f.stop, followers[f.pool] = stop, f
					running.Go(func() { f.run(following) })
				}
			}
			for pool, f := range followers {
				if !slices.ContainsFunc(replicas, func(r ports.Replica) bool { return r.Pool == pool }) {
					f.stop()
					delete(followers, pool)
				}
			}
		}
		if rest(ctx, listEvery, written) {
			for _, f := range followers {
				ports.Nudge(f.written)
			}
		}
	}
}

// rest waits for a while, and reports whether a write cut that short.
func rest(ctx context.Context, most time.Duration, written <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	select {
	case <-written:
		return true
	case <-ctx.Done():
		return false
	}
}

// A follower keeps one pool live.
type follower struct {
	*Device
	pool    ports.PoolID
	log     *slog.Logger
	written chan struct{}
	stop    context.CancelFunc
	problem ports.Code // the one last logged
}

// run leaves all but the common news to a whole sync, which also names problems.
func (f *follower) run(ctx context.Context) {
	for pause := shortestRest; ctx.Err() == nil; pause = min(2*pause, longestRest) {
		began := f.Clock.Now()
		active, err := f.syncWhole(ctx)
		switch {
		case active:
			f.log.DebugContext(ctx, "stopped waiting", "error", f.follow(ctx))
			// A relay that ends each wait at once is asked ever less often.
			if f.Clock.Now().Sub(began) > pause {
				pause = shortestRest / 2
				continue
			}
		case err == nil:
			pause = min(pause, joiningRest)
		}
		rest(ctx, pause/2+rand.N(pause/2), f.written) //nolint:gosec // only spreads retries
	}
}

func (f *follower) syncWhole(ctx context.Context) (active bool, _ error) {
	results, err := f.Sync(ctx, nil, f.pool)
	for _, result := range results {
		active, err = result.Err == nil && result.State == ports.ReplicaActive, result.Err
		if result.Healed {
			f.log.WarnContext(ctx, "the relay had lost some of the pool, and has it again")
		}
		for _, peer := range result.Admitted {
			f.log.InfoContext(ctx, "let a device in", "device", peer.Key.DeviceID(), "name", peer.Name)
		}
	}
	switch {
	case ctx.Err() != nil:
	case err != nil && ports.Classify(err).Code != f.problem:
		f.problem = ports.Classify(err).Code
		f.log.WarnContext(ctx, "cannot sync", "code", f.problem, "error", err)
	case err == nil && f.problem != "":
		f.problem = ""
		f.log.InfoContext(ctx, "in sync again")
	}
	return active, err
}

// follow passes records both ways, until something calls for a whole sync.
func (f *follower) follow(ctx context.Context) error {
	s, err := f.reopen(ctx, f.pool)
	if err != nil {
		return err
	}
	relay := &prefetching{Relay: s.relay}
	s.relay = relay
	wait := ports.Wait{Entries: s.roster.chain.Head.Length, Limit: wire.MaxWait}
	if wait.Claims, err = s.deadClaims(ctx); err != nil {
		return err
	}
	for began := f.Clock.Now(); f.Clock.Now().Sub(began).Abs() < wholeSyncEvery; {
		if wait.After, err = s.stamp(ctx); err != nil {
			return err
		}
		asked := f.Clock.Now()
		page, err := f.pushWhileWaiting(ctx, s, wait)
		switch {
		case err != nil, page.Heads.Chain != s.roster.chain.Head, s.roster.chain.Head.Length != wait.Entries:
			return err
		case page.Heads.Log != wait.After:
			relay.after, relay.page = wait.After, &page
			if _, err := s.pull(ctx); err != nil {
				return err
			}
			relay.page = nil
			if err := s.reconsider(ctx); err != nil {
				return err
			}
		case f.Clock.Now().Sub(asked) < wait.Limit-time.Second:
			return nil // a claim has come, or the relay is stopping
		}
	}
	return nil
}

// pushWhileWaiting returns the answer to one wait.
func (f *follower) pushWhileWaiting(ctx context.Context, s *session, wait ports.Wait) (ports.Page, error) {
	waiting, cancel := context.WithCancel(ctx)
	answered := make(chan struct{})
	defer func() {
		cancel()
		<-answered
	}()
	var page ports.Page
	var refusal error
	go func() {
		defer close(answered)
		page, refusal = s.relay.Await(waiting, f.pool, wait)
	}()
	for {
		if err := s.finishPending(ctx); err != nil {
			return ports.Page{}, err
		}
		if err := s.push(ctx); err != nil {
			return ports.Page{}, err
		}
		select {
		case <-f.written:
		case <-answered:
			return page, refusal
		}
	}
}

// deadClaims counts the claims that stay at the relay because their invitation
// was withdrawn.
func (s *session) deadClaims(ctx context.Context) (dead int64, _ error) {
	if s.roster.role(s.self.Key()) != ports.Owner {
		return 0, nil
	}
	claims, err := s.relay.Claims(ctx, s.pool)
	if err != nil {
		return 0, err
	}
	open, err := s.openInvites(ctx)
	for _, claim := range claims {
		if _, ours := open[claim.Locator]; !ours {
			dead++
		}
	}
	return dead, err
}

var errRelocated = errors.New("the pool has moved to another relay")

// stamp notes now and then that the pool is in sync, and returns its cursor.
func (s *session) stamp(ctx context.Context) (ports.Cursor, error) {
	var replica ports.Replica
	err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
		replica, err = getReplica(ctx, view, s.pool)
		return err
	})
	switch now := s.Clock.Now(); {
	case err != nil:
	case replica.Relay != s.replica.Relay:
		err = errRelocated
	case replica.Problem != nil: // another process met it
		err = replica.Problem
	case now.Sub(replica.SyncedAt).Abs() >= stampEvery:
		_, err = s.update(ctx, s.pool, func(_ ports.LocalTx, replica *ports.Replica) error {
			replica.SyncedAt = now
			return nil
		})
	}
	return replica.Cursor, err
}

// prefetching answers a pull with the page that ended a wait.
type prefetching struct {
	ports.Relay
	after ports.Cursor
	page  *ports.Page
}

func (r *prefetching) Pull(ctx context.Context, pool ports.PoolID, after ports.Cursor) (ports.Page, error) {
	if r.page != nil && r.after == after {
		return *r.page, nil
	}
	return r.Relay.Pull(ctx, pool, after)
}

// SyncWithin is how old a pool's last sync may be before a hook starts another.
const SyncWithin = 30 * time.Second

// Due reports whether any pool has something to send, and whether any has not
// been synced for a while.
func Due(ctx context.Context, store ports.LocalStore, now time.Time) (unsent, stale bool, err error) {
	err = store.View(ctx, func(view ports.LocalView) error {
		replicas, err := view.Replicas().List(ctx)
		if err != nil {
			return err
		}
		for _, replica := range replicas {
			waiting, err := view.Outbox().Sizes(ctx, replica.Pool, 0, 1)
			if err != nil {
				return err
			}
			unsent = unsent || len(waiting) > 0 && replica.Problem == nil
			stale = stale || replica.Problem != nil || now.Sub(replica.SyncedAt).Abs() >= SyncWithin
		}
		return nil
	})
	return unsent, stale, err
}
