// Package route knows a relay's databases, and which of them serves each pool
// and bucket.
package route

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// establish gives an empty control database its identity, and every bucket a
// fence and a route there. Each step may run twice, or in two processes at once.
func establish(ctx context.Context, control ports.Database) (identity ports.RelayIdentity, err error) {
	born := false
	err = control.Control().View(ctx, func(tx ports.ControlTx) error {
		if identity, err = tx.Registry.Identity(ctx); err != nil {
			return err
		}
		born, err = hasBucketRoutes(ctx, tx)
		return err
	})
	if born || err != nil && !errors.Is(err, ports.ErrNoRow) {
		return identity, err
	}
	identity, shard, err := identify(ctx, control.Control())
	if err != nil {
		return identity, err
	}
	for _, keeper := range []ports.StampKeeper{control.Pools(), control.Replay()} {
		if err := keeper.AddStamp(ctx, ports.Stamp{Relay: identity.ID, Shard: shard.ID}); err != nil {
			return identity, err
		}
	}
	return identity, placeBuckets(ctx, control, firstBucketGeneration(identity))
}

func identify(ctx context.Context, control ports.ControlStore) (identity ports.RelayIdentity, shard ports.Shard, err error) {
	err = control.Update(ctx, func(tx ports.ControlTx) error {
		if identity, err = tx.Registry.Identity(ctx); err == nil {
			shard, err = Registered(ctx, tx, ports.ControlShard)
		}
		if !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		identity = ports.RelayIdentity{ID: newID(), Incarnation: NewIncarnation()}
		shard = ports.Shard{Name: ports.ControlShard, ID: newID(), Pool: ports.ShardActive, Replay: ports.ShardActive}
		if err := tx.Registry.PutIdentity(ctx, identity); err != nil {
			return err
		}
		return tx.Registry.PutShard(ctx, shard)
	})
	return identity, shard, err
}

func placeBuckets(ctx context.Context, control ports.Database, generation ports.Generation) error {
	if err := control.Replay().AddBuckets(ctx, ports.AllBuckets, ports.Fence{Serving: true, Generation: generation}); err != nil {
		return err
	}
	return control.Control().Update(ctx, func(tx ports.ControlTx) error {
		if placed, err := hasBucketRoutes(ctx, tx); placed || err != nil {
			return err
		}
		routes := make([]ports.BucketRoute, ports.BucketCount)
		for i := range routes {
			routes[i] = ports.BucketRoute{Bucket: ports.Bucket(i), Route: ports.Route{Shard: ports.ControlShard, Generation: generation}}
		}
		return tx.Routes.PutBuckets(ctx, routes)
	})
}

// firstBucketGeneration differs from relay to relay. All relays have the same
// buckets, so equal generations would open another relay's fences to a
// connection that is led to its database.
func firstBucketGeneration(identity ports.RelayIdentity) ports.Generation {
	return ports.Generation(binary.BigEndian.Uint32(identity.ID[:]))<<20 + 1
}

func hasBucketRoutes(ctx context.Context, tx ports.ControlTx) (bool, error) {
	routes, err := tx.Routes.Buckets(ctx, ports.BucketRange{})
	return len(routes) > 0, err
}

// NewIncarnation returns one under which no request was ever signed.
func NewIncarnation() ports.Incarnation { return ports.Incarnation(newID()) }

func newID() (id ports.UniqueID) {
	_, _ = rand.Read(id[:])
	return id
}

// ErrShardUnknown means that no shard is registered under a name.
var ErrShardUnknown = ports.NewError(ports.NotFound, "shard_unknown", "", "`tarn shard status` lists the shards")

// Registered returns the shard of that name.
func Registered(ctx context.Context, tx ports.ControlTx, name ports.ShardName) (ports.Shard, error) {
	shards, err := tx.Registry.Shards(ctx)
	if err != nil {
		return ports.Shard{}, err
	}
	if i := slices.IndexFunc(shards, func(s ports.Shard) bool { return s.Name == name }); i >= 0 {
		return shards[i], nil
	}
	return ports.Shard{}, ErrShardUnknown.Withf("no shard is registered as %q", name)
}
