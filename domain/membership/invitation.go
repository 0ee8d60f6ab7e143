package membership

import (
	"crypto/ed25519"
	"crypto/rand"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	invitationPrefix = "tarn_invite_"
	claimLabel       = "tarn/v1/claim"
)

// Invitation is all that a newcomer needs: where, which pool, and a secret.
type Invitation struct {
	Relay  string
	Pool   ports.PoolID
	secret [16]byte
}

// Offer is what a sponsor keeps of an invitation. It can check a claim, and
// cannot make one.
type Offer struct {
	Pool    ports.PoolID
	Locator ports.PublicKey
	NameKey Secret
}

// NewInvitation returns an invitation with a random secret.
func NewInvitation(relay string, pool ports.PoolID) Invitation {
	invitation := Invitation{Relay: relay, Pool: pool}
	_, _ = rand.Read(invitation.secret[:])
	return invitation
}

// Code spells the invitation.
func (i Invitation) Code() string {
	return wire.EncodeCode(invitationPrefix, slices.Concat([]byte{version}, i.Pool[:], i.secret[:], []byte(i.Relay)))
}

// ParseInvitation reads what [Invitation.Code] wrote.
func ParseInvitation(code string) (i Invitation, err error) {
	payload, ok := wire.DecodeCode(invitationPrefix, code)
	rest := cryptobyte.String(payload)
	var format uint8
	if !ok || !rest.ReadUint8(&format) || format != version || !rest.CopyBytes(i.Pool[:]) || !rest.CopyBytes(i.secret[:]) || rest.Empty() {
		return Invitation{}, wire.ErrInvitationMalformed
	}
	i.Relay = string(rest)
	return i, nil
}

// Offer returns the sponsor's side of the invitation.
func (i Invitation) Offer() Offer {
	return Offer{Pool: i.Pool, Locator: wire.PublicKey(i.signer()), NameKey: wire.Derive(i.secret[:], "tarn/v1/offer-name")}
}

func (i Invitation) signer() ed25519.PrivateKey {
	return wire.DeriveSigner(i.secret[:], "tarn/v1/offer-key")
}

// Claim returns the newcomer's keys and name, signed with the invitation's secret.
func (i Invitation) Claim(newcomer Newcomer) ([]byte, error) {
	if err := CheckName(newcomer.Name); err != nil {
		return nil, err
	}
	name := i.Offer().names().Seal([]byte(newcomer.Name), newcomer.Key[:])
	claim := slices.Concat([]byte{version}, i.Pool[:], newcomer.Key[:], newcomer.BoxKey, []byte{uint8(len(name))}, name)
	return append(claim, wire.Sign(i.signer(), claimLabel, claim)...), nil
}

// Claimant returns the device that made a valid claim on this offer. It needs
// no NameKey, so a relay can ask.
func (o Offer) Claimant(claim []byte) (ports.PublicKey, error) {
	holder, _, err := o.parseClaim(claim)
	return holder.Key, err
}

// Open returns the newcomer that a valid claim describes.
func (o Offer) Open(claim []byte) (Newcomer, error) {
	holder, sealedName, err := o.parseClaim(claim)
	if err != nil {
		return Newcomer{}, err
	}
	name, err := o.names().Open(sealedName, holder.Key[:])
	if err != nil {
		return Newcomer{}, err
	}
	return Newcomer{holder, string(name)}, CheckName(string(name))
}

func (o Offer) parseClaim(claim []byte) (holder Holder, sealedName []byte, err error) {
	signed := max(len(claim)-ed25519.SignatureSize, 0)
	rest := cryptobyte.String(claim[:signed])
	var format uint8
	var pool ports.PoolID
	if !rest.ReadUint8(&format) || format != version || !rest.CopyBytes(pool[:]) || !rest.CopyBytes(holder.Key[:]) ||
		!rest.ReadBytes(&holder.BoxKey, boxKeyBytes) || !readSealed(&rest, &sealedName) || !rest.Empty() {
		return Holder{}, nil, wire.ErrMalformed.Withf("the claim is malformed")
	}
	if pool != o.Pool || !wire.Verify(o.Locator, claimLabel, claim[:signed], claim[signed:]) {
		return Holder{}, nil, wire.ErrInvitationUnknown
	}
	return holder, sealedName, nil
}

func (o Offer) names() envelope.Box { return envelope.NewBox(o.NameKey[:], nameLabel) }
