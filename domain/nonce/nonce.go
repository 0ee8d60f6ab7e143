// Package nonce lets each signed request through once.
package nonce

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// grace keeps a relay whose clock is a little ahead from pruning what the
	// others still accept.
	grace      = time.Minute
	pruneBatch = 2000
)

// BucketOf returns the bucket that holds a device's nonces.
func BucketOf(device ports.PublicKey) ports.Bucket {
	sum := ports.HashOf("tarn/v1/bucket", device[:])
	return ports.Bucket(binary.BigEndian.Uint16(sum[:]) % ports.BucketCount)
}

// Of returns what a relay stores of a request. Eight bytes of hash are enough:
// a collision within one minute and bucket only refuses a request.
func Of(signature wire.Signature) ports.Nonce {
	sum := ports.HashOf("tarn/v1/nonce", signature.Device[:], []byte(signature.Nonce))
	return ports.Nonce{
		Minute: MinuteOf(signature.Created),
		Bucket: BucketOf(signature.Device),
		Hash:   int64(binary.BigEndian.Uint64(sum[:])),
	}
}

// MinuteOf returns the minute that t lies in.
func MinuteOf(t time.Time) ports.Minute { return ports.Minute(t.Unix() / 60) }

// Check decides, in the transaction that stores it, whether a bucket may take
// the nonce of a request made at created.
func Check(bucket ports.BucketState, route ports.Route, created, now time.Time) error {
	if err := fence.Check(bucket.Fence, route); err != nil {
		return err
	}
	if reopens := time.Unix(int64(bucket.Pruned+1)*60, 0); reopens.After(now) {
		now = reopens
	}
	if !wire.InWindow(created, now) || MinuteOf(created) <= bucket.Pruned {
		return wire.ErrExpired.Wrap(BucketTimeError{now})
	}
	return nil
}

// BucketTimeError tells a refused device the time to sign with. A bucket's time is
// the relay's, but never goes back into the minutes that it has pruned: so it
// serves on, and replays nothing, after a clock that ran ahead was put right.
type BucketTimeError struct{ Now time.Time }

func (e BucketTimeError) Error() string {
	return "its bucket's time is " + e.Now.UTC().Format(time.RFC3339)
}

// Prune deletes the nonces that lie outside the window, in transactions short
// enough for requests to get between them. Those ahead of it would otherwise pile
// up until the clock reached them.
func Prune(ctx context.Context, store ports.ReplayStore, now time.Time) (total int64, err error) {
	const reach = wire.Window + grace
	for _, minutes := range [][2]ports.Minute{{0, MinuteOf(now.Add(-reach))}, {MinuteOf(now.Add(reach)) + 1, math.MaxInt64}} {
		for deleted := int64(pruneBatch); deleted == pruneBatch; total += deleted {
			if deleted, err = store.Prune(ctx, minutes[0], minutes[1], pruneBatch); err != nil {
				return total, err
			}
		}
	}
	return total, nil
}
