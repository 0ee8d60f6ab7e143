// Package nonce lets each signed request through once.
package nonce

import (
	"context"
	"encoding/binary"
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
	if !wire.InWindow(created, now) || MinuteOf(created) <= bucket.Pruned {
		return wire.ErrExpired
	}
	return nil
}

// Prune deletes the nonces whose window has passed, in transactions short
// enough for requests to get between them.
func Prune(ctx context.Context, store ports.ReplayStore, now time.Time) (total int64, err error) {
	for {
		deleted, err := store.Prune(ctx, MinuteOf(now.Add(-wire.Window-grace)), pruneBatch)
		total += deleted
		if err != nil || deleted < pruneBatch {
			return total, err
		}
	}
}
