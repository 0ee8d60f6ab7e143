package pool

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// maxSmallBody bounds what a relay reads from a key that it does not know.
const maxSmallBody = 32 << 10

// Peer is the network that a request came from. Keys cost nothing to make, so
// strangers are limited by it.
type Peer = netip.Prefix

// Request is a signed request, with its body still unread.
type Request struct {
	Target  wire.Target
	Headers wire.Headers
	Peer    Peer
	Size    int64 // of the body, or -1 if unknown
	Body    io.Reader

	recoveryMay bool // the pool's recovery key passes for a member
}

// call is a request whose signature holds.
type call struct {
	wire.Signature
	pool ports.PoolID
	body []byte
	held int64 // of the relay's budget for bodies

	recovering bool // signed by the recovery key
}

func (r *Relay) verify(request Request) (*call, error) {
	signature, err := wire.VerifyRequest(request.Target, request.Headers)
	switch {
	case err != nil:
		return nil, err
	case request.Headers.Incarnation != r.Incarnation().String():
		return nil, wire.ErrStaleIncarnation
	case r.clock.Now().Sub(signature.Created) > wire.Window: // only its bucket knows what is too new
		return nil, wire.ErrExpired
	}
	return &call{Signature: signature}, nil
}

// admitMember refuses a key that has no business with the pool before its body
// is read or anything is written. The role is checked later, under the pool's
// lock. The caller must release the call.
func (r *Relay) admitMember(ctx context.Context, pool ports.PoolID, request Request, maxBody int64) (*call, error) {
	c, err := r.verify(request)
	if err != nil {
		return nil, err
	}
	c.pool = pool
	if !r.rosters.knew(pool, c.Device) {
		err := r.asStranger(ctx, request.Peer, func() error {
			err := r.view(ctx, pool, func(state ports.PoolState, view ports.PoolView) error {
				return r.rosters.authorize(ctx, state, view, c.Device, toRead)
			})
			if request.recoveryMay && errors.Is(err, wire.ErrNotMember) {
				err = r.admitRecovery(ctx, c)
			}
			return orIfMissing(err, wire.ErrNotMember)
		})
		if err != nil {
			return nil, err
		}
	}
	if err = r.devices.take(c.Device, r.clock.Now()); err == nil {
		err = r.readBody(c, request, maxBody)
	}
	if err != nil {
		r.release(c)
		return nil, r.turnAway(ctx, c, err)
	}
	return c, nil
}

// turnAway spends the nonce of a request that is refused for now, so that no
// recording of it is accepted later. The refusal stands whatever comes of that.
func (r *Relay) turnAway(ctx context.Context, c *call, refusal error) error {
	_ = r.spend(context.WithoutCancel(ctx), c)
	return refusal
}

func (r *Relay) admitRecovery(ctx context.Context, c *call) error {
	chain, err := r.currentChain(ctx, c.pool)
	if err != nil {
		return err
	}
	if key, inForce := chain.RecoveryKey(); !inForce || key != c.Device {
		return wire.ErrNotMember
	}
	c.recovering = true
	return nil
}

// admitBearer admits a key that is no member, if vouch finds a grant or an
// invitation in its body, and spends its nonce.
func (r *Relay) admitBearer(ctx context.Context, request Request, maxBody int64, vouch func(*call) error) (*call, error) {
	c, err := r.verify(request)
	if err != nil {
		return nil, err
	}
	defer r.release(c)
	if err := r.readBody(c, request, maxBody); err != nil {
		return nil, err
	}
	if len(c.body) > maxSmallBody {
		err = vouch(c) // the room for grafts bounds these, and they would clog the queue
	} else {
		err = r.asStranger(ctx, request.Peer, func() error { return vouch(c) })
	}
	if err != nil {
		return nil, err
	}
	if err := r.devices.take(c.Device, r.clock.Now()); err != nil {
		return nil, r.turnAway(ctx, c, err)
	}
	return c, r.spend(ctx, c)
}

// asMember admits a member, spends its nonce and runs work.
func (r *Relay) asMember(ctx context.Context, pool ports.PoolID, request Request, maxBody int64, work func(*call) error) error {
	c, err := r.admitMember(ctx, pool, request, maxBody)
	if err != nil {
		return err
	}
	defer r.release(c)
	if err := r.spend(ctx, c); err != nil {
		return err
	}
	return work(c)
}

// asStranger lets a peer look for its right to be here. Each refusal costs it a
// token, and without tokens it queues for one of a few turns. It is never shut
// out, since behind a proxy everyone is one peer.
func (r *Relay) asStranger(ctx context.Context, peer Peer, look func() error) error {
	if r.strangers.exhausted(peer, r.clock.Now()) {
		waiting, cancel := context.WithTimeout(ctx, route.Patience)
		defer cancel()
		if r.turns.Acquire(waiting, 1) != nil {
			return errRateLimited
		}
		defer r.turns.Release(1)
	}
	err := look()
	if err != nil && !ports.Classify(err).Kind.Retryable() {
		_ = r.strangers.take(peer, r.clock.Now())
	}
	return err
}

func (r *Relay) readBody(c *call, request Request, limit int64) (err error) {
	tooLarge := func() error { return wire.ErrTooLarge.Withf("the request's body is larger than %d bytes", limit) }
	room := request.Size
	if room > limit {
		return tooLarge()
	} else if room < 0 {
		room = limit
	}
	// A small body costs less than the connection that brings it.
	if room > maxSmallBody {
		if !r.bodies.reserve(c.Device, room) {
			return wire.ErrBusy
		}
		c.held = room
	}
	if request.Size < 0 {
		c.body, err = io.ReadAll(io.LimitReader(request.Body, limit+1))
	} else {
		c.body = make([]byte, request.Size)
		_, err = io.ReadFull(request.Body, c.body)
	}
	switch {
	case err != nil:
		return wire.ErrBusy.Withf("the request's body did not arrive in full")
	case int64(len(c.body)) > limit:
		return tooLarge()
	case wire.Digest(c.body) != request.Headers.Digest:
		return wire.ErrBadSignature.Withf("the request's body is not the one that was signed")
	}
	return nil
}

func (r *Relay) release(c *call) {
	if c.held > 0 {
		r.bodies.release(c.Device, c.held)
	}
}

// orIfMissing says what a missing row means to a device.
func orIfMissing(err, meaning error) error {
	if errors.Is(err, ports.ErrNoRow) {
		return meaning
	}
	return err
}
