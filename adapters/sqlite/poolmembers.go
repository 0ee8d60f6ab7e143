package sqlite

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/pooldb"
	"github.com/tarnmem/tarn/ports"
)

func (tx poolTx) EntrySizes(ctx context.Context, after, last int64) ([]int64, error) {
	return tx.q.EntrySizes(ctx, pooldb.EntrySizesParams{Pool: tx.pool, After: after, Last: last})
}

func (tx poolTx) Entries(ctx context.Context, after, last int64) ([]ports.ChainEntry, error) {
	rows, err := tx.q.EntryList(ctx, pooldb.EntryListParams{Pool: tx.pool, After: after, Last: last})
	return ports.Map(rows, chainEntryOf), err
}

func chainEntryOf(row pooldb.EntryListRow) ports.ChainEntry {
	return ports.ChainEntry{Number: row.Number, Entry: row.Entry, Changed: ports.Change(row.Changed)}
}

func (tx poolTx) PutEntry(ctx context.Context, entry ports.ChainEntry) error {
	return tx.q.EntryPut(ctx, pooldb.EntryPutParams{Pool: tx.pool, Number: entry.Number, Entry: entry.Entry, Changed: int64(entry.Changed)})
}

func (tx poolTx) Devices(ctx context.Context, since ports.Change) ([]ports.Device, error) {
	rows, err := tx.q.DeviceList(ctx, pooldb.DeviceListParams{Pool: tx.pool, Since: int64(since)})
	return ports.Map(rows, deviceOf), err
}

func deviceOf(row pooldb.DeviceListRow) ports.Device {
	return ports.Device{
		Key: ports.PublicKey(row.PublicKey), Role: ports.MemberRole(row.Role), Suspended: row.Suspended, Changed: ports.Change(row.Changed),
	}
}

func (tx poolTx) PutDevice(ctx context.Context, device ports.Device) error {
	return tx.q.DevicePut(ctx, pooldb.DevicePutParams{
		Pool: tx.pool, PublicKey: device.Key[:], Role: string(device.Role), Suspended: device.Suspended, Changed: int64(device.Changed),
	})
}

func poolOfferOf(row pooldb.Offer) ports.Offer {
	return ports.Offer{
		Locator: ports.PublicKey(row.Locator), Sponsor: ports.PublicKey(row.Sponsor), ExpiresAt: time.UnixMilli(row.ExpiresAt).UTC(),
		State: ports.OfferState(row.State), Claimant: ports.PublicKey(row.Claimant), Claim: append([]byte(nil), row.Claim...), Changed: ports.Change(row.Changed),
	}
}

func (tx poolTx) Offer(ctx context.Context, locator ports.PublicKey) (ports.Offer, error) {
	row, err := tx.q.OfferGet(ctx, pooldb.OfferGetParams{Pool: tx.pool, Locator: locator[:]})
	if err != nil {
		return ports.Offer{}, tx.db.translate(err)
	}
	return poolOfferOf(row), nil
}

func (tx poolTx) LiveOffers(ctx context.Context, now time.Time) ([]ports.Offer, error) {
	rows, err := tx.q.OfferListLive(ctx, pooldb.OfferListLiveParams{Pool: tx.pool, Now: now.UnixMilli()})
	return ports.Map(rows, poolOfferOf), err
}

func (tx poolTx) PutOffer(ctx context.Context, offer ports.Offer) error {
	return tx.q.OfferPut(ctx, pooldb.OfferPutParams{
		Pool: tx.pool, Locator: offer.Locator[:], Sponsor: offer.Sponsor[:], ExpiresAt: offer.ExpiresAt.UnixMilli(),
		State: string(offer.State), Claimant: offer.Claimant[:], Claim: append([]byte{}, offer.Claim...), Changed: int64(offer.Changed),
	})
}
