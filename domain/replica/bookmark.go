package replica

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// bookmark returns a pool's, or an empty one.
func (d *Device) bookmark(pool ports.PoolID) (ports.Bookmark, error) {
	bookmark, err := d.Keys.Bookmark(pool)
	if errors.Is(err, ports.ErrKeyMissing) {
		return ports.Bookmark{}, nil
	}
	return bookmark, err
}

// mark brings a replica's bookmark up to date, and lets edit, which may be nil,
// change its pending roles. Call it inside an update.
func (d *Device) mark(replica ports.Replica, edit func(pending map[ports.PublicKey]ports.MemberRole)) error {
	saved, err := d.bookmark(replica.Pool)
	if err != nil {
		return err
	}
	pending := map[ports.PublicKey]ports.MemberRole{}
	if maps.Copy(pending, saved.Pending); edit != nil {
		edit(pending)
	}
	if saved.Device == replica.Device && saved.Relay == replica.Relay && maps.Equal(saved.Pending, pending) {
		return nil
	}
	return d.Keys.SaveBookmark(ports.Bookmark{Pool: replica.Pool, Device: replica.Device, Relay: replica.Relay, Pending: pending})
}

// restore returns the device's replicas, with an empty one for each pool that
// only the key folder remembers.
func (d *Device) restore(ctx context.Context) ([]ports.Replica, error) {
	replicas, err := listReplicas(ctx, d.Store)
	if err != nil {
		return nil, err
	}
	lost, err := d.Keys.Bookmarked()
	lost = slices.DeleteFunc(lost, func(pool ports.PoolID) bool {
		return slices.ContainsFunc(replicas, func(r ports.Replica) bool { return r.Pool == pool })
	})
	if err != nil || len(lost) == 0 {
		return replicas, err
	}
	self, err := identify(d.Keys, replicas)
	if err != nil {
		return nil, err
	}
	for _, pool := range lost {
		err := d.Store.Update(ctx, func(tx ports.LocalTx) error {
			bookmark, err := d.bookmark(pool)
			if err != nil || bookmark.Device != self.Key() {
				return err
			}
			if _, err := tx.Replicas().Get(ctx, pool); !errors.Is(err, ports.ErrNoRow) {
				return err
			}
			return tx.ReplicaWriter().Put(ctx, unfilled(pool, bookmark.Device, bookmark.Relay))
		})
		if err != nil {
			return nil, err
		}
	}
	return listReplicas(ctx, d.Store)
}

// unfilled returns the replica of a member that has yet to read the pool.
func unfilled(pool ports.PoolID, device ports.PublicKey, relay ports.RelayAddress) ports.Replica {
	return ports.Replica{Pool: pool, Device: device, Relay: relay, State: ports.ReplicaActive, Request: []byte{}}
}
