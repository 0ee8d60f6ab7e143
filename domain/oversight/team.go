package oversight

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
)

// An entry of a large team holds a wrapped key for each device.
const historyBytes = 4 << 20

// Team is one pool. While its shard has a problem, it holds only control's word.
type Team struct {
	ports.RoutedPool
	Move         *ports.Move       // a live one
	Destinations []ports.ShardName // the other shards that take pools
	Problem      error

	Serving     bool
	RotationDue bool
	Changes     int64 // the length of its history
	Members     Page[Member, int]
	Invitations []Invitation
	History     Page[Change, int64]
}

// Member is a device that is in a team. Its name is sealed.
type Member struct {
	ID        ports.DeviceID
	Role      ports.MemberRole
	Suspended bool
}

// Invitation is an offer that is neither accepted nor expired.
type Invitation struct {
	Sponsor, Claimant ports.DeviceID
	State             ports.OfferState
	ExpiresAt         time.Time
}

// Change is the public part of an entry in a team's chain.
type Change struct {
	Number          int64
	Action          membership.Action // zero if this version cannot read the entry
	Time            time.Time
	Signer, Subject ports.DeviceID
	Role            ports.MemberRole
}

// TeamCursors say which page of each list to show. Zero is the first.
type TeamCursors struct {
	Members int
	History int64
}

// Team asks control where a pool is, and then that shard.
func (r Relay) Team(ctx context.Context, id ports.PoolID, at TeamCursors) (Team, error) {
	team, err := inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (Team, error) { return locate(ctx, tx, id) })
	if err != nil {
		return team, err
	}
	ctx, cancel := briefly(ctx)
	defer cancel()
	db, err := r.Shards.Get(ctx, team.Shard)
	if err == nil {
		err = db.Pools().View(ctx, id, func(state ports.PoolState, view ports.PoolView) error {
			return team.read(ctx, state, view, at, r.Clock.Now())
		})
	}
	team.Problem = err
	return team, nil
}

func locate(ctx context.Context, tx ports.ControlTx, id ports.PoolID) (team Team, _ error) {
	found, err := tx.Statistics.List(ctx, before(id), 1)
	if err != nil {
		return team, err
	} else if len(found) == 0 || found[0].Pool != id {
		return team, move.ErrPoolUnknown.Withf("this relay has no pool %s", id)
	}
	team.RoutedPool = found[0]
	moves, err := tx.Moves.Live(ctx)
	if err != nil {
		return team, err
	}
	if i := slices.IndexFunc(moves, func(move ports.Move) bool { return move.Pool != nil && *move.Pool == id }); i >= 0 {
		team.Move = &moves[i]
	}
	shards, err := tx.Registry.Shards(ctx)
	for _, shard := range shards {
		if shard.Pool == ports.ShardActive && shard.Name != team.Shard {
			team.Destinations = append(team.Destinations, shard.Name)
		}
	}
	return team, err
}

func (t *Team) read(ctx context.Context, state ports.PoolState, view ports.MemberView, at TeamCursors, now time.Time) error {
	t.Label, t.Records, t.Changes = state.Label, int64(state.Heads.Log.Seq), state.Heads.Chain.Length
	t.Serving, t.RotationDue = state.Fence.Serving, state.RotationDue
	devices, err := view.Devices(ctx, 0)
	if err != nil {
		return err
	}
	devices = slices.DeleteFunc(devices, func(device ports.Device) bool { return !device.Role.CanRead() })
	t.Devices = int64(len(devices))
	first := min(max(at.Members, 0), len(devices))
	members := ports.Map(devices[first:min(first+PageSize+1, len(devices))], func(device ports.Device) Member {
		return Member{device.Key.DeviceID(), device.Role, device.Suspended}
	})
	t.Members = pageOf(members, func(Member) int { return first + PageSize })

	offers, err := view.LiveOffers(ctx, now)
	if err != nil {
		return err
	}
	t.Invitations = ports.Map(offers, func(offer ports.Offer) Invitation {
		return Invitation{deviceOf(offer.Sponsor), deviceOf(offer.Claimant), offer.State, offer.ExpiresAt}
	})
	newest := t.Changes
	if at.History > 0 {
		newest = min(at.History, newest)
	}
	t.History, err = readHistory(ctx, view, newest)
	return err
}

// readHistory goes back from the entry of that number.
func readHistory(ctx context.Context, view ports.MemberView, newest int64) (page Page[Change, int64], _ error) {
	sizes, err := view.EntrySizes(ctx, max(newest-PageSize, 0), newest)
	if err != nil {
		return page, err
	}
	slices.Reverse(sizes)
	count, _ := ports.Fit(sizes, historyBytes)
	if count < newest {
		page.Next = new(newest - count)
	}
	entries, err := view.Entries(ctx, newest-count, newest)
	for _, stored := range slices.Backward(entries) {
		entry, _ := membership.ParseEntry(stored.Entry) // one of a later version stays blank
		page.Rows = append(page.Rows, Change{stored.Number, entry.Action, entry.Time, deviceOf(entry.Signer), deviceOf(entry.Subject), entry.Role})
	}
	return page, err
}

func deviceOf(key ports.PublicKey) ports.DeviceID {
	if key == (ports.PublicKey{}) {
		return ""
	}
	return key.DeviceID()
}
