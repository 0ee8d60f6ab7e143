package relayclient

import (
	"context"
	"encoding/json"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func (c *client) Create(ctx context.Context, creation ports.Creation) error {
	body, err := json.Marshal(creation)
	if err == nil {
		_, err = c.call(ctx, request{target: wire.CreateTarget(), body: body, bodyType: wire.TypeJSON})
	}
	return err
}

func (c *client) Chain(ctx context.Context, pool ports.PoolID, after int64) (ports.Page, error) {
	return ask(ctx, c, request{target: wire.ChainTarget(pool, after), answerType: wire.TypeBinary}, wire.ParsePage)
}

func (c *client) Extend(ctx context.Context, pool ports.PoolID, entry []byte) error {
	_, err := c.call(ctx, request{target: wire.ExtendTarget(pool), body: entry, bodyType: wire.TypeBinary})
	return err
}

func (c *client) Suspend(ctx context.Context, pool ports.PoolID, device ports.PublicKey, suspended bool) error {
	_, err := c.call(ctx, request{target: wire.SuspendTarget(pool, device, suspended)})
	return err
}

func (c *client) HealChain(ctx context.Context, pool ports.PoolID, graft ports.Graft) error {
	_, err := c.call(ctx, request{target: wire.HealChainTarget(pool, graft.Replace), body: wire.EncodeGraft(graft), bodyType: wire.TypeBinary})
	return err
}

func (c *client) HealLog(ctx context.Context, pool ports.PoolID, envelopes [][]byte) error {
	_, err := c.call(ctx, request{target: wire.HealLogTarget(pool), body: wire.AppendFrames(nil, envelopes), bodyType: wire.TypeBinary})
	return err
}

func (c *client) Offer(ctx context.Context, pool ports.PoolID, locator ports.PublicKey) (ports.OfferStatus, error) {
	return ask(ctx, c, request{target: wire.OfferTarget(pool, locator), answerType: wire.TypeJSON}, parseJSON[ports.OfferStatus])
}

func (c *client) Revoke(ctx context.Context, pool ports.PoolID, locator ports.PublicKey) (ports.OfferStatus, error) {
	return ask(ctx, c, request{target: wire.RevokeTarget(pool, locator), answerType: wire.TypeJSON}, parseJSON[ports.OfferStatus])
}

func (c *client) Claim(ctx context.Context, pool ports.PoolID, locator ports.PublicKey, claim []byte) (ports.OfferStatus, error) {
	r := request{target: wire.ClaimTarget(pool, locator), body: claim, bodyType: wire.TypeBinary, answerType: wire.TypeJSON}
	return ask(ctx, c, r, parseJSON[ports.OfferStatus])
}

func (c *client) Claims(ctx context.Context, pool ports.PoolID) ([]ports.PendingClaim, error) {
	return ask(ctx, c, request{target: wire.ClaimsTarget(pool), answerType: wire.TypeJSON}, parseJSON[[]ports.PendingClaim])
}

func (c *client) Append(ctx context.Context, pool ports.PoolID, envelopes [][]byte) ([]ports.Seq, error) {
	r := request{target: wire.AppendTarget(pool), body: wire.AppendFrames(nil, envelopes), bodyType: wire.TypeBinary, answerType: wire.TypeBinary}
	return ask(ctx, c, r, func(body []byte) ([]ports.Seq, error) { return wire.ParseSeqs(body, len(envelopes)) })
}

func (c *client) Await(ctx context.Context, pool ports.PoolID, wait ports.Wait) (ports.Page, error) {
	return ask(ctx, c, request{target: wire.AwaitTarget(pool, wait), answerType: wire.TypeBinary, waits: true}, wire.ParsePage)
}

func (c *client) Pull(ctx context.Context, pool ports.PoolID, after ports.Cursor) (ports.Page, error) {
	return ask(ctx, c, request{target: wire.PullTarget(pool, after), answerType: wire.TypeBinary}, wire.ParsePage)
}

func ask[T any](ctx context.Context, c *client, r request, parse func([]byte) (T, error)) (none T, err error) {
	body, err := c.call(ctx, r)
	if err != nil {
		return none, err
	}
	answer, err := parse(body)
	if err != nil {
		return none, c.notRelay("its answer is malformed")
	}
	return answer, nil
}

func parseJSON[T any](body []byte) (value T, err error) {
	err = json.Unmarshal(body, &value)
	return value, err
}
