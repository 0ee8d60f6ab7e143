package sqlite

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tarnmem/tarn/ports"
)

// scrubber finishes what secure_delete begins. That zeroes a row where it lies.
// But when SQLite rebuilds a page to balance a tree, the page's old bytes stay in
// its gap, and among them copies of rows that have moved. The log keeps old pages too.
//
// The file's user_version rises with each erasure, and is odd while a scrub is owed.
type scrubber struct{ db *database }

func (db *database) Scrubber() ports.Scrubber { return scrubber{db} }

// pagesAtOnce keeps a transaction of the scrub to a few milliseconds.
const pagesAtOnce = 256

func (c *conn) number(ctx context.Context, query string) (value int64, err error) {
	err = c.QueryRowContext(ctx, query).Scan(&value)
	return value, err
}

func (c *conn) setErasures(ctx context.Context, count int64) error {
	return c.script(ctx, erasuresSet+strconv.FormatInt(count&math.MaxInt32, 10))
}

// oweScrub belongs in each transaction that erases.
func (c *conn) oweScrub(ctx context.Context) error {
	count, err := c.number(ctx, erasuresGet)
	if err != nil {
		return err
	}
	return c.setErasures(ctx, (count+1)|1)
}

func (s scrubber) erasures(ctx context.Context) (int64, error) {
	return query(ctx, s.db, func(c *conn) (int64, error) { return c.number(ctx, erasuresGet) })
}

func (s scrubber) Owed(ctx context.Context) (bool, error) {
	count, err := s.erasures(ctx)
	return count&1 == 1, err
}

func (s scrubber) Scrub(ctx context.Context) error {
	select {
	case s.db.scrubbing <- struct{}{}:
		defer func() { <-s.db.scrubbing }()
	case <-ctx.Done():
		return ports.ErrErasurePending.Wrap(ctx.Err())
	}
	count, err := s.erasures(ctx)
	if err != nil || count&1 == 0 {
		return err
	}
	if err = s.clearGaps(ctx); err == nil {
		err = s.emptyLog(ctx)
	}
	if err != nil {
		return ports.ErrErasurePending.Wrap(err)
	}
	return s.db.write(ctx, func(c *conn) error {
		if now, err := c.number(ctx, erasuresGet); err != nil || now != count {
			return err
		}
		return c.setErasures(ctx, count+1)
	})
}

// clearGaps searches a snapshot, so that writers go on. They may give a page
// another number meanwhile; but the snapshot keeps all that they write in the
// log, and the last step clears those pages too.
func (s scrubber) clearGaps(ctx context.Context) error {
	plain, err := query(ctx, s.db, func(c *conn) (int64, error) { return c.number(ctx, pagesArePlain) })
	if err != nil {
		return err
	} else if plain == 0 {
		return s.db.borrow(ctx, s.db.writer, func(c *conn) error {
			return whileBusy(ctx, func() error { return c.script(ctx, rewriteFile) })
		})
	}
	return s.db.read(ctx, func(snapshot *conn) error {
		soiled, err := soiledPages(ctx, snapshot)
		if err != nil {
			return err
		}
		for some := range slices.Chunk(soiled, pagesAtOnce) {
			if err := s.db.write(ctx, func(c *conn) error { return clearPages(ctx, c, some) }); err != nil {
				return err
			}
		}
		return s.db.write(ctx, func(c *conn) error {
			written, err := loggedPages(s.db.beside("-wal"))
			if err != nil {
				return err
			}
			return clearPages(ctx, c, written)
		})
	})
}

// emptyLog waits for the readers of old pages, and lets writers pass meanwhile.
func (s scrubber) emptyLog(ctx context.Context) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, s.db.borrow(ctx, s.db.writer, func(c *conn) error {
			var held bool
			if err := c.QueryRowContext(ctx, truncateLog).Scan(&held, new(int64), new(int64)); err != nil || !held {
				return err
			}
			return ports.ErrBusy
		})
	}, backoff.WithBackOff(backoff.NewConstantBackOff(5*time.Millisecond)), backoff.WithMaxElapsedTime(lockTimeout))
	return err
}
