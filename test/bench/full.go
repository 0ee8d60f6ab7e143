package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	fillRequests = 64 // for each client at a time, which bounds what is sealed ahead
	nonceBatch   = 10_000
	// nonceMinutes is about how long a busy relay takes to see a million requests.
	nonceMinutes = 3
)

// A fullRelay holds [harness.stored] records and as many live nonces.
type fullRelay struct {
	*relay
	ledger *ledger
	replay ports.DatabaseURL // holds the nonces
	oldest ports.Nonce
}

func (h *harness) startFullRelays(ctx context.Context, dialects []ports.Dialect, p *pool) ([]*fullRelay, error) {
	var relays []*fullRelay
	for _, dialect := range dialects {
		r, err := h.startRelay(ctx, dialect, p)
		if err != nil {
			return nil, err
		}
		relays = append(relays, &fullRelay{relay: r, ledger: &ledger{log: r}, replay: r.database})
	}
	progress("storing %d records and nonces", h.stored())
	if err := p.fill(ctx, h.stored(), ports.Map(relays, func(r *fullRelay) *ledger { return r.ledger })...); err != nil {
		return nil, err
	}
	// In the writers' own buckets, so that each new nonce lands among old ones.
	buckets := ports.Map(p.writers, (*writer).bucket)
	// Nonces come last, since they expire.
	for _, r := range relays {
		if err := r.fillNonces(ctx, buckets); err != nil {
			return nil, fmt.Errorf("store nonces on %s: %w", r.dialect, err)
		}
		if r.dialect == ports.Postgres {
			if err := settleDatabase(ctx, r.database); err != nil {
				return nil, err
			}
		}
	}
	return relays, nil
}

// fill writes the same records, at least so many, to each ledger.
func (p *pool) fill(ctx context.Context, records int, ledgers ...*ledger) error {
	s := shape{min(bulk.clients, len(p.writers)), bulk.batch}
	perRequest := s.clients * s.batch
	for left := (records + perRequest - 1) / perRequest; left > 0; left -= fillRequests {
		supply, err := p.seal(s, min(left, fillRequests))
		if err != nil {
			return err
		}
		for _, l := range ledgers {
			if err := l.sendAll(ctx, supply); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *ledger) sendAll(ctx context.Context, supply [][]batch) error {
	return l.write(supply, func(clients []sender) error {
		var group errgroup.Group
		for c, send := range clients {
			group.Go(func() error {
				for i := range supply[c] {
					if err := errors.Join(send(i), ctx.Err()); err != nil {
						return err
					}
				}
				return nil
			})
		}
		return group.Wait()
	})
}

func (w *writer) bucket() ports.Bucket { return nonce.BucketOf(wire.PublicKey(w.signer)) }

// fillNonces spreads them over buckets, and over the minutes that the rounds
// will run in.
func (r *fullRelay) fillNonces(ctx context.Context, buckets []ports.Bucket) error {
	now := nonce.MinuteOf(time.Now())
	nonces := make([]ports.Nonce, r.harness.stored())
	for i := range nonces {
		nonces[i] = ports.Nonce{
			Minute: now + ports.Minute(i*nonceMinutes/len(nonces)),
			Bucket: buckets[i%len(buckets)],
			Hash:   int64(rand.Uint64()),
		}
	}
	r.oldest = slices.MinFunc(nonces, ports.Nonce.Compare)
	inserted, err := r.insertNonces(ctx, nonces)
	if err == nil && inserted != len(nonces) {
		return fmt.Errorf("only %d of %d were new", inserted, len(nonces))
	}
	return err
}

// checkNonces fails if the relay has begun to prune what made it full.
func (r *fullRelay) checkNonces(ctx context.Context) error {
	inserted, err := r.insertNonces(ctx, []ports.Nonce{r.oldest})
	if inserted > 0 {
		return errors.New("the stored nonces expired before the last round; run fewer or shorter rounds")
	}
	return err
}

func (r *fullRelay) insertNonces(ctx context.Context, nonces []ports.Nonce) (inserted int, err error) {
	driver := map[ports.Dialect]ports.Driver{ports.SQLite: sqlite.Driver{}, ports.Postgres: postgres.Driver{}}[r.dialect]
	db, err := driver.Open(ctx, ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: r.replay}})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	for chunk := range slices.Chunk(nonces, nonceBatch) {
		slices.SortFunc(chunk, ports.Nonce.Compare)
		err := db.Batches().Commit(ctx, ports.BatchQuery{Nonces: chunk}, func(view ports.BatchView) (ports.BatchChange, error) {
			for _, isNew := range view.Inserted {
				if isNew {
					inserted++
				}
			}
			return ports.BatchChange{}, nil
		})
		if err != nil {
			return 0, err
		}
	}
	return inserted, nil
}
