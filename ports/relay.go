package ports

import (
	"context"
	"encoding/base64"
	"time"
)

// Incarnation is a relay's random value, which every request signs and every
// restore replaces.
type Incarnation [16]byte

func (i Incarnation) String() string { return base64.RawURLEncoding.EncodeToString(i[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (i Incarnation) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (i *Incarnation) UnmarshalText(text []byte) error { return decodeBase64(i[:], text) }

// Creation asks a relay for a new pool.
type Creation struct {
	Genesis []byte    `json:"genesis"`
	Grant   PublicKey `json:"grant"`
	Proof   []byte    `json:"proof"` // the grant's signature over the pool's ID
}

// Heads is where a pool's log and chain end.
type Heads struct {
	Log   Cursor
	Chain ChainHead
}

// Page is a run of chain entries or of envelopes, and the heads of the
// snapshot that it was read from.
type Page struct {
	Heads Heads
	// Digest is the log's running digest at the last of a page's envelopes, and
	// otherwise zero. With it a device can go on past one that it cannot parse.
	Digest Hash
	Items  [][]byte
}

// OfferState is how far an invitation has come.
type OfferState string

// The states of an offer.
const (
	OfferOpen     OfferState = "open"
	OfferClaimed  OfferState = "claimed"
	OfferAccepted OfferState = "accepted"
	OfferRevoked  OfferState = "revoked"
)

// OfferStatus is a relay's answer about one invitation.
type OfferStatus struct {
	State     OfferState `json:"state"`
	ExpiresAt time.Time  `json:"expires_at"`
}

// PendingClaim is a newcomer's claim that waits for its sponsor.
type PendingClaim struct {
	Locator PublicKey `json:"locator"`
	Claim   []byte    `json:"claim"`
}

// Relay is one relay, as one device calls it. Every call may be repeated, and
// what it acknowledges is durable.
type Relay interface {
	RelayChain
	RelayOffers
	RelayLog
	RelayHealing
}

// RelayChain keeps pools' membership chains.
type RelayChain interface {
	// Create stores a pool's genesis, which this device signed.
	Create(ctx context.Context, creation Creation) error
	// Chain returns a page of the entries that follow the first after ones.
	Chain(ctx context.Context, pool PoolID, after int64) (Page, error)
	// Extend appends an entry that names the chain's current head.
	Extend(ctx context.Context, pool PoolID, entry []byte) error
	// Suspend has the relay refuse a device, until an entry names it or an owner
	// lifts the suspension.
	Suspend(ctx context.Context, pool PoolID, device PublicKey, suspended bool) error
}

// RelayOffers brings sponsors and newcomers together.
type RelayOffers interface {
	// Offer publishes an owner's invitation.
	Offer(ctx context.Context, pool PoolID, locator PublicKey) (OfferStatus, error)
	// Revoke ends an invitation that is not accepted, and refuses its claimant.
	Revoke(ctx context.Context, pool PoolID, locator PublicKey) (OfferStatus, error)
	// Claim takes an invitation for this device, or reports on the one taken.
	Claim(ctx context.Context, pool PoolID, locator PublicKey, claim []byte) (OfferStatus, error)
	// Claims lists the unexpired claims on this device's offers.
	Claims(ctx context.Context, pool PoolID) ([]PendingClaim, error)
}

// A Wait is what a device has seen of a pool, and how long it waits for more.
type Wait struct {
	After   Cursor
	Entries int64 // the length of its chain
	Claims  int64 // how many claims wait for it that it will not accept
	Limit   time.Duration
}

// RelayLog keeps pools' records.
type RelayLog interface {
	// Append stores all of this device's envelopes or none, and returns their
	// sequences. A duplicate gets its first sequence.
	Append(ctx context.Context, pool PoolID, envelopes [][]byte) ([]Seq, error)
	// Await is Pull, once the pool has news or the wait is over. A relay may
	// answer sooner.
	Await(ctx context.Context, pool PoolID, wait Wait) (Page, error)
	// Pull returns a page of the envelopes that follow after, in order.
	Pull(ctx context.Context, pool PoolID, after Cursor) (Page, error)
}

// Graft is a run of a pool's chain, for a relay that may lack it.
type Graft struct {
	Entries [][]byte
	// Grant and Proof are as in a [Creation]. Only a missing pool and a
	// replacement need them.
	Grant PublicKey
	Proof []byte
	// Replace lets the entries take the place of those that they contradict.
	Replace bool
}

// RelayHealing gives a relay back what it has lost.
type RelayHealing interface {
	// HealChain stores all of the entries that the relay lacks, or none. With
	// them this device must be a member.
	HealChain(ctx context.Context, pool PoolID, graft Graft) error
	// HealLog appends envelopes of any author and epoch, all or none.
	HealLog(ctx context.Context, pool PoolID, envelopes [][]byte) error
}
