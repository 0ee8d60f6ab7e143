package pool

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// lookAgain is the net under a signal that was lost.
const lookAgain = 10 * time.Second

// Await is [Relay.Pull], but first waits until the pool differs from what the
// device has seen, the wait is over, or the relay stops.
func (r *Relay) Await(ctx context.Context, pool ports.PoolID, wait ports.Wait, request Request, send func(ports.Page)) error {
	return r.asMember(ctx, pool, request, 0, func(c *call) error {
		// Entering before the first look, it misses nothing that follows that look.
		woken, leave, err := r.news.enter(pool, c.Device)
		if err != nil {
			return err
		}
		defer leave()
		waiting, cancel := context.WithTimeout(ctx, wait.Limit)
		defer cancel()
		for {
			r.news.showInterest()
			if news, err := r.hasNews(ctx, c, wait); err != nil {
				return err
			} else if news || !r.news.pause(waiting, woken) {
				return r.sendPage(ctx, c, send, recordsAfter(ctx, wait.After))
			}
		}
	})
}

func (r *Relay) hasNews(ctx context.Context, c *call, seen ports.Wait) (news bool, err error) {
	err = r.view(ctx, c.pool, func(state ports.PoolState, view ports.PoolView) error {
		if news = state.Heads.Log != seen.After || state.Heads.Chain.Length != seen.Entries; news {
			return nil
		}
		if err := r.rosters.authorize(ctx, state, view, c.Device, toRead); err != nil || r.rosters.authorize(ctx, state, view, c.Device, toInvite) != nil {
			return err
		}
		offers, err := view.LiveOffers(ctx, r.clock.Now())
		claims := slices.DeleteFunc(offers, func(offer ports.Offer) bool { return !waitsFor(offer, c.Device) })
		news = int64(len(claims)) != seen.Claims
		return err
	})
	return news, err
}

func waitsFor(offer ports.Offer, sponsor ports.PublicKey) bool {
	return offer.State == ports.OfferClaimed && offer.Sponsor == sponsor
}
