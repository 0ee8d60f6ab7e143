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
	oldest ports.Nonce
}

func (h *harness) startFullRelays(ctx context.Context, dialects []ports.Dialect, p *pool) ([]*fullRelay, error) {
	var relays []*fullRelay
	for _, dialect := range dialects {
		r, err := h.startRelay(ctx, dialect, p)
		if err != nil {
			return nil, err
		}
		relays = append(relays, &fullRelay{relay: r, ledger: &ledger{log: r}})
	}
	progress("storing %d records and nonces", h.stored())
	perRequest := bulk.clients * bulk.batch
	for left := (h.stored() + perRequest - 1) / perRequest; left > 0; left -= fillRequests {
		supply, err := p.seal(bulk, min(left, fillRequests))
		if err != nil {
			return nil, err
		}
		for _, r := range relays {
			if err := r.ledger.sendAll(ctx, supply); err != nil {
				return nil, err
			}
		}
	}
	// Nonces come last, since they expire.
	for _, r := range relays {
		if err := r.fillNonces(ctx); err != nil {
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

// fillNonces stores them in the writers' own buckets and in the minutes that
// the rounds will run in, so that each new nonce lands among old ones.
func (r *fullRelay) fillNonces(ctx context.Context) error {
	buckets := ports.Map(r.pool.writers, func(w *writer) ports.Bucket { return nonce.BucketOf(wire.PublicKey(w.signer)) })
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
	db, err := driver.Open(ctx, ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: r.database}})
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
