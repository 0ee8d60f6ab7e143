// Package vectors reads what earlier versions wrote. Each file in testdata lists
// inputs, with the result or the error code that each must give; bytes are in
// base64. Add vectors freely. Changing one breaks devices and stored pools.
package vectors

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// object is a result, which is compared as JSON.
type object = map[string]any

type vector[Given any] struct {
	Name  string
	Given Given
	Want  any
	Error ports.Code
}

func load[Given any](t *testing.T, file string) (vectors []vector[Given]) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file + ".json")
	if err == nil {
		err = json.Unmarshal(text, &vectors)
	}
	if err != nil || len(vectors) == 0 {
		t.Fatalf("%s holds no vectors: %v", file, err)
	}
	return vectors
}

// run gives read each of a file's inputs, in order.
func run[Given, Result any](t *testing.T, file string, read func(Given) (Result, error)) {
	t.Helper()
	for _, v := range load[Given](t, file) {
		result, err := read(v.Given)
		if err != nil || v.Error != "" {
			if err == nil || ports.Classify(err).Code != v.Error {
				t.Errorf("%s: got error %v, want %q", v.Name, err, v.Error)
			}
			continue
		}
		var got any
		text, _ := json.Marshal(result)
		if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, v.Want) {
			t.Errorf("%s:\n got %v\nwant %v", v.Name, got, v.Want)
		}
	}
}

func TestIdentities(t *testing.T) {
	run(t, "identities", func(seed []byte) (object, error) {
		holder := membership.NewIdentity(membership.Secret(seed)).Holder()
		return object{"key": holder.Key, "box_key": holder.BoxKey, "device": holder.Key.DeviceID()}, nil
	})
}

func TestRequests(t *testing.T) {
	run(t, "requests", func(given struct {
		wire.Target
		wire.Headers
		Body []byte
	},
	) (object, error) {
		if digest := wire.Digest(given.Body); digest != given.Digest {
			t.Errorf("got %s, want %s", digest, given.Digest)
		}
		signature, err := wire.VerifyRequest(given.Target, given.Headers)
		return object{"device": signature.Device, "created": signature.Created.Unix(), "nonce": signature.Nonce}, err
	})
}

func TestFraming(t *testing.T) {
	run(t, "frames", wire.ParseFrames)
	run(t, "sequences", func(body []byte) ([]ports.Seq, error) { return wire.ParseSeqs(body, 2) })
	run(t, "pages", func(body []byte) (object, error) {
		page, err := wire.ParsePage(body)
		return object{"log": page.Heads.Log, "chain": page.Heads.Chain, "digest": page.Digest, "items": page.Items}, err
	})
}

func TestGrants(t *testing.T) {
	run(t, "grants", func(given struct {
		Code string
		Pool ports.PoolID
	},
	) (object, error) {
		grant, err := wire.ParseGrant(given.Code)
		creation := grant.Authorize(given.Pool, nil)
		return object{"code": grant.Code(), "grant": creation.Grant, "proof": creation.Proof}, err
	})
}

func TestInvitations(t *testing.T) {
	run(t, "invitations", func(code string) (object, error) {
		invitation, err := membership.ParseInvitation(code)
		offer := invitation.Offer()
		return object{"code": invitation.Code(), "relay": invitation.Relay, "pool": offer.Pool, "locator": offer.Locator, "name_key": offer.NameKey[:]}, err
	})
}

func TestClaims(t *testing.T) {
	run(t, "claims", func(given struct {
		Invitation string
		Claim      []byte
	},
	) (object, error) {
		invitation, err := membership.ParseInvitation(given.Invitation)
		if err != nil {
			return nil, err
		}
		newcomer, err := invitation.Offer().Open(given.Claim)
		return object{"key": newcomer.Key, "box_key": newcomer.BoxKey, "name": newcomer.Name}, err
	})
}

func spell(records []ports.RecordID) []string { return ports.Map(records, ports.RecordID.String) }

func TestEnvelopes(t *testing.T) {
	run(t, "envelopes", func(given struct {
		Envelope []byte
		EpochKey []byte `json:"epoch_key"`
	},
	) (object, error) {
		e, err := envelope.Parse(given.Envelope)
		if err == nil {
			err = e.Verify()
		}
		result := object{
			"id": e.ID.String(), "pool": e.Pool, "author": e.Author, "epoch": e.Epoch, "time": e.Time, "previous": e.Previous.String(),
			"forgets": spell(e.Forgets), "plaintext": nil, "as_first_in_log": wire.Advance(ports.Cursor{}, e.ID),
		}
		if err != nil || !e.HasBody() {
			return result, err
		}
		plaintext, err := e.Open(envelope.NewKey(e.Epoch, [32]byte(given.EpochKey)))
		result["plaintext"] = string(plaintext)
		return result, err
	})
}

// The entries of chain.json extend one chain, which the keyrings then open.
func TestChain(t *testing.T) {
	first := load[[]byte](t, "chain")[0].Given
	hash := ports.HashOf("tarn/v1/entry-hash", first)
	chain := membership.NewChain(ports.PoolID(hash[:20]))
	var entries []membership.Entry
	run(t, "chain", func(raw []byte) (object, error) {
		entry, err := chain.Extend(raw)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
		result := object{"head": chain.Head, "epoch": chain.Epoch, "rotation_due": chain.RotationDue, "subject": nil}
		if m, ok := chain.Member(entry.Subject); ok {
			result["subject"] = object{"key": m.Key, "role": m.Role, "joined": m.Joined, "manifest": spell(m.Manifest), "owner_manifest": spell(m.OwnerManifest)}
		}
		return result, nil
	})
	run(t, "keyrings", func(given struct {
		Seed    []byte
		Records [][]byte
	},
	) (object, error) {
		ring := membership.OpenKeyring(membership.NewIdentity(membership.Secret(given.Seed)), entries)
		var opens []string
		for _, raw := range given.Records {
			e, err := envelope.Parse(raw)
			if err != nil {
				return nil, err
			}
			if key, held := ring.RecordKey(e.Epoch); held {
				plaintext, _ := e.Open(key) // a failure shows as missing text
				opens = append(opens, string(plaintext))
			}
		}
		names := ports.Map(chain.Members(), func(m membership.Member) string { return ring.DeviceName(m.Key) })
		return object{"pool": ring.PoolName, "devices": names, "opens": opens}, nil
	})
}
