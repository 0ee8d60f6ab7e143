package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
)

// commitPatience bounds the wait of a caller that has no deadline.
const commitPatience = 10 * time.Second

// writers bounds the write transactions, so that commits which wait for a
// standby leave connections to reads.
type writers struct {
	slots     chan struct{}
	abandoned atomic.Int32 // commits that outlived their callers' wait
}

func writerSlots(connections int32) chan struct{} {
	return make(chan struct{}, max(connections-max(connections/8, 1), 1))
}

func (db *database) takeSlot(ctx context.Context) error {
	select {
	case db.writers.slots <- struct{}{}:
		return nil
	default:
	}
	if waiting := int(db.writers.abandoned.Load()); waiting >= cap(db.writers.slots) {
		return ports.ErrDatabase.Withf("%s has not confirmed %d earlier commits", db.url, waiting).WithHint(standbyHint)
	}
	ctx, cancel := patiently(ctx)
	defer cancel()
	select {
	case db.writers.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, bounded := ctx.Deadline(); bounded {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, commitPatience)
}

// change runs one write transaction. start begins it and probes, and may
// be repeated. work may queue statements on last, which travel with the commit.
// It holds the caller while a new primary has yet to name its standby.
func (db *database) change(
	ctx context.Context, start func(*pgx.Conn) (finding, error), work func(conn *pgx.Conn, last *pgx.Batch) error,
) error {
	for began, admitted := time.Now(), false; ; {
		err := db.tryChange(ctx, start, func(conn *pgx.Conn, last *pgx.Batch) error {
			admitted = true
			return work(conn, last)
		})
		if admitted || !errors.Is(err, ports.ErrNoStandby) || time.Since(began) > holdLimit {
			return err
		}
		if db.watch.pause(ctx, searchPause); ctx.Err() != nil {
			return err
		}
	}
}

func (db *database) tryChange(
	ctx context.Context, start func(*pgx.Conn) (finding, error), work func(conn *pgx.Conn, last *pgx.Batch) error,
) error {
	if err := db.takeSlot(ctx); err != nil {
		return db.translate(err)
	}
	var found finding
	conn, err := db.begin(ctx, db.pool, func(conn *pgx.Conn) (err error) {
		if found, err = start(conn); err == nil && !found.writable() || hasState(err, readOnlyTransaction) {
			return db.demoted(conn)
		}
		return err
	})
	if err != nil {
		<-db.writers.slots
		return err
	}
	finish := sync.OnceFunc(func() {
		release(conn)
		<-db.writers.slots
	})
	committing := false
	defer func() {
		if !committing {
			finish()
		}
	}()
	s := sessionOf(conn.Conn())
	on := *s.server.Load()
	if _, err := db.admit(s.host, on, found); err != nil {
		return err
	}
	var last pgx.Batch
	if err = work(conn.Conn(), &last); err == nil {
		err = ctx.Err()
	}
	if err != nil {
		finish()
		return db.conclude(ctx, on, err)
	}
	committing = true
	done := make(chan error, 1)
	go func() {
		err := db.commit(conn.Conn(), &last, found)
		finish()
		done <- err
	}()
	return db.await(ctx, s, done)
}

// await returns a commit's outcome, or leaves the commit running.
func (db *database) await(ctx context.Context, s *session, done <-chan error) error {
	ctx, cancel := patiently(ctx)
	defer cancel()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	db.writers.abandoned.Add(1)
	go func() {
		defer db.writers.abandoned.Add(-1)
		defer context.AfterFunc(db.life, s.sever)()
		<-done
	}()
	return db.unconfirmed(ctx.Err())
}

// commit sends last and COMMIT. Nothing cancels it: that would make a commit
// which waits for a standby visible without its copy.
func (db *database) commit(conn *pgx.Conn, last *pgx.Batch, found finding) error {
	s := sessionOf(conn)
	earned := &proof{server: *s.server.Load(), ended: found.ended + 1, lastSession: db.sessions.Load()}
	s.mute.Store(true)
	s.warning = nil
	tag, waited, err := sendCommit(conn, last, found)
	if conn.IsClosed() || err != nil && tag.String() == commit {
		return db.unconfirmed(err)
	}
	s.mute.Store(false)
	switch {
	case err != nil:
		return db.translate(err)
	case tag.String() != commit:
		return pgx.ErrTxCommitRollback
	case s.warning != nil: // all that tells of a wait which an operator cancelled
		return db.unconfirmed(errors.New(s.warning.Message))
	case waited:
		db.barrier.proof.Store(earned)
	case found.synchronous: // which ends every wait, and without a warning
		return db.unconfirmed(errors.New("synchronous_standby_names was emptied meanwhile, or its * admits a receiver that is no standby"))
	}
	return nil
}

// sendCommit takes one round trip, and reports whether the commit waited for a
// standby.
func sendCommit(conn *pgx.Conn, last *pgx.Batch, found finding) (tag pgconn.CommandTag, waited bool, err error) {
	ctx, synchronous := context.Background(), found.synchronous
	if last.Len() == 0 && !synchronous {
		tag, err = conn.Exec(ctx, commit)
		return tag, false, err
	}
	if synchronous {
		last.Queue(forceWait)
	}
	last.Queue(commit).Exec(func(result pgconn.CommandTag) error {
		tag = result
		return nil
	})
	if synchronous {
		last.Queue(stillSynchronous, found.impostor).QueryRow(func(row pgx.Row) error { return row.Scan(&waited) })
	}
	err = conn.SendBatch(ctx, last).Close()
	return tag, waited, err
}

const standbyHint = "check that the server is running, and that its synchronous standby, if it has one, is connected"

func (db *database) unconfirmed(cause error) error {
	return ports.ErrDatabase.Withf("%s did not confirm a commit", db.url).WithHint(standbyHint).Wrap(ports.ErrOutcomeUnknown.Wrap(cause))
}
