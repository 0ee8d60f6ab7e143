package pool

import (
	"context"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Pull gives send the page of envelopes that follows a member's cursor.
func (r *Relay) Pull(ctx context.Context, pool ports.PoolID, after ports.Cursor, request Request, send func(ports.Page)) error {
	return r.servePage(ctx, pool, request, send, recordsAfter(ctx, after))
}

func recordsAfter(ctx context.Context, after ports.Cursor) pageReader {
	return func(state ports.PoolState, view ports.PoolView, fit fitter) (page ports.Page, _ error) {
		if after == state.Heads.Log {
			return page, nil
		}
		if err := checkCursor(ctx, view, after); err != nil {
			return page, err
		}
		count, err := fit(view.RecordSizes(ctx, after.Seq, after.Seq+wire.MaxRecords))
		if err != nil {
			return page, err
		}
		records, err := view.Records(ctx, after.Seq, after.Seq+ports.Seq(count))
		for _, record := range records {
			page.Items, page.Digest = append(page.Items, record.Envelope), record.Digest
		}
		return page, err
	}
}

func checkCursor(ctx context.Context, view ports.LogView, at ports.Cursor) error {
	if at == (ports.Cursor{}) {
		return nil
	}
	digest, err := view.Digest(ctx, at.Seq)
	if err == nil && digest != at.Digest {
		return wire.ErrLogMismatch
	}
	return orIfMissing(err, wire.ErrLogMismatch)
}

// Chain gives send the page of chain entries that follows the first after ones.
// The recovery key may read it too.
func (r *Relay) Chain(ctx context.Context, pool ports.PoolID, after int64, request Request, send func(ports.Page)) error {
	request.recoveryMay = true
	return r.servePage(ctx, pool, request, send, func(state ports.PoolState, view ports.PoolView, fit fitter) (page ports.Page, _ error) {
		if after >= state.Heads.Chain.Length {
			return page, nil
		}
		count, err := fit(view.EntrySizes(ctx, after, min(after+wire.MaxRecords, state.Heads.Chain.Length)))
		if err != nil {
			return page, err
		}
		entries, err := view.Entries(ctx, after, after+count)
		return ports.Page{Items: ports.Map(entries, func(entry ports.ChainEntry) []byte { return entry.Entry })}, err
	})
}

// A fitter takes the result of reading items' sizes, and reserves memory for as
// many as make a page.
type fitter func(sizes []int64, err error) (count int64, _ error)

type pageReader func(ports.PoolState, ports.PoolView, fitter) (ports.Page, error)

func (r *Relay) servePage(ctx context.Context, pool ports.PoolID, request Request, send func(ports.Page), read pageReader) error {
	return r.asMember(ctx, pool, request, 0, func(c *call) error { return r.sendPage(ctx, c, send, read) })
}

func (r *Relay) sendPage(ctx context.Context, c *call, send func(ports.Page), read pageReader) error {
	var held int64
	defer func() { r.pages.release(c.Device, held) }()
	fit := func(sizes []int64, err error) (int64, error) {
		count, bytes := ports.Fit(sizes, wire.MaxPageBytes)
		// The page is in memory twice: as rows, and framed.
		if !r.pages.reserve(c.Device, 2*bytes) {
			return 0, wire.ErrBusy
		}
		held += 2 * bytes
		return count, err
	}
	var page ports.Page
	err := r.view(ctx, c.pool, func(state ports.PoolState, view ports.PoolView) (err error) {
		if err := r.rosters.authorize(ctx, state, view, c.Device, toRead); err != nil && !c.recovering {
			return err
		}
		page, err = read(state, view, fit)
		page.Heads = state.Heads
		return err
	})
	if err == nil {
		send(page)
	}
	return err
}
