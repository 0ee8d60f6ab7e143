package membership

import (
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

var invitation = Invitation{Relay: "https://relay.example", Pool: ports.PoolID{1}, secret: [16]byte{2}}

func TestNames(t *testing.T) {
	for text, valid := range map[string]bool{
		"Ana's laptop": true, "👩\u200d💻 בית": true, strings.Repeat("é", 100): true, strings.Repeat("é", 100) + "x": false,
		"": false, " ": false, "a\nb": false, "a\x1b[2J": false, "\xff": false, "a\u2028b": false, "a\u202eb": false,
	} {
		claim, err := invitation.Claim(Newcomer{name("new").identity().Holder(), text})
		if !valid {
			if !errors.Is(err, ErrName) {
				t.Errorf("%q gives %v", text, err)
			}
		} else if newcomer, err := invitation.Offer().Open(claim); err != nil || newcomer.Name != text {
			t.Errorf("%q comes back as %q, %v", text, newcomer.Name, err)
		}
	}
}

func FuzzParseInvitation(f *testing.F) {
	payload, _ := wire.DecodeCode(invitationPrefix, invitation.Code())
	f.Add(payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		code := wire.EncodeCode(invitationPrefix, payload)
		if parsed, err := ParseInvitation(code); err == nil && (parsed.Code() != code || parsed.Relay == "") {
			t.Fatalf("accepted as %+v", parsed)
		}
	})
}

func FuzzClaim(f *testing.F) {
	claim, err := invitation.Claim(name("new").newcomer())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(claim[:len(claim)-ed25519.SignatureSize])
	offer, signer, another := invitation.Offer(), invitation.signer(), name("another offer").identity().Signer
	f.Fuzz(func(t *testing.T, unsigned []byte) {
		if _, err := offer.Claimant(slices.Concat(unsigned, wire.Sign(another, claimLabel, unsigned))); err == nil {
			t.Fatal("a claim needs no secret")
		}
		newcomer, err := offer.Open(slices.Concat(unsigned, wire.Sign(signer, claimLabel, unsigned)))
		if err == nil && (newcomer.Name != "new" || newcomer.Key != name("new").key() || len(newcomer.BoxKey) != boxKeyBytes) {
			t.Fatalf("accepted as %q", newcomer.Name)
		}
	})
}
