package replica

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/ports"
)

// Self returns the key that this instance's memories are written under: the one
// that its pools know, even if the key's file is gone, and otherwise the file's.
func Self(ctx context.Context, store ports.LocalStore, keys ports.KeyStore) (ports.PublicKey, error) {
	replicas, err := listReplicas(ctx, store)
	if err != nil {
		return ports.PublicKey{}, err
	}
	if len(replicas) > 0 {
		return replicas[0].Device, nil
	}
	self, err := identify(keys, nil)
	if err != nil {
		return ports.PublicKey{}, err
	}
	return self.Key(), nil
}

// identity is this device, with its seed.
type identity struct {
	membership.Identity
	seed ports.Seed
}

// identify returns the device that replicas belong to. Only a device without
// pools gets a new key.
func identify(keys ports.KeyStore, replicas []ports.Replica) (identity, error) {
	load := keys.DeviceSeed
	if len(replicas) == 0 {
		load = keys.EnsureDeviceSeed
	}
	seed, err := load()
	if errors.Is(err, ports.ErrKeyMissing) {
		return identity{}, ErrKeyLost.Wrap(err)
	} else if err != nil {
		return identity{}, err
	}
	self := identity{membership.NewIdentity(membership.Secret(seed)), seed}
	return self, self.owns(replicas)
}

func (i identity) owns(replicas []ports.Replica) error {
	for _, replica := range replicas {
		if replica.Device != i.Key() {
			return ErrKeyMismatch.Withf("this database belongs to device %s, but the key file is that of %s", replica.Device.DeviceID(), i.Key().DeviceID())
		}
	}
	return nil
}

func listReplicas(ctx context.Context, store ports.LocalStore) (replicas []ports.Replica, err error) {
	err = store.View(ctx, func(view ports.LocalView) error {
		replicas, err = view.Replicas().List(ctx)
		return err
	})
	return replicas, err
}
