package membership

import (
	"crypto/hpke"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

// expectEpochs takes a + for each epoch whose key who holds, and a - for others.
func (m *team) expectEpochs(who name, want string) {
	m.t.Helper()
	got, ring := "", m.keys(who)
	for _, e := range m.entries {
		if _, held := ring.RecordKey(e.Hash); held && ring.secrets[e.Hash].commitment() == e.commitment {
			got += "+"
		} else if held {
			got += "?"
		} else if e.has(hasEpoch) {
			got += "-"
		}
	}
	if got != want {
		m.t.Errorf("%s holds %s, want %s", who, got, want)
	}
}

// rotateBadly applies a rotation that the chain's rules cannot tell from a good one.
func (m *team) rotateBadly(signer name, spoil func(*Entry)) {
	e := m.draft(signer, rotate)
	spoil(&e)
	m.apply(m.signed(signer, e))
}

func wrapOf(e *Entry, who name) *wrap {
	return &e.wraps[slices.IndexFunc(e.wraps, func(w wrap) bool { return w.holder == who.key() })]
}

func TestOneWrapOpensTheHistory(t *testing.T) {
	m := staffed(t).do("writer", rotate, rotate).do("owner", add("late", ports.Reader))
	for _, who := range []name{"founder", "reader", "late", "recovery"} {
		m.expectEpochs(who, "++++")
		if ring := m.keys(who); ring.PoolName != "the team" || ring.DeviceName(name("former").key()) != "former" || ring.DeviceName(name("late").key()) != "late" {
			t.Errorf("%s reads the names %q and %q", who, ring.PoolName, ring.names)
		}
	}
	m.expectEpochs("stranger", "----")
}

func TestWhoeverIsGoneGetsNoLaterKey(t *testing.T) {
	m := staffed(t).do("reader", remove("reader")).do("writer", rotate).do("owner", remove("founder").withRecovery("second"), add("late", ports.Reader))
	m.expectEpochs("former", "+---")
	m.expectEpochs("reader", "++--")
	m.expectEpochs("founder", "+++-")
	m.expectEpochs("recovery", "+++-")
	m.expectEpochs("second", "++++")
	if got := m.keys("founder").DeviceName(name("late").key()); got != "" {
		t.Errorf("a removed device reads the name %q", got)
	}
}

func TestRecoveryGivesANewOwnerEverything(t *testing.T) {
	m := founded(t).do("founder", rotate).do("recovery", recoverAs("rescuer")).do("rescuer", remove("founder").withRecovery("second"))
	m.expectEpochs("rescuer", "+++")
	m.expectEpochs("founder", "++-")
}

func TestANewRecoveryKeyNeedsNoNewEpoch(t *testing.T) {
	m := staffed(t).do("owner", changeRole("founder", ports.Writer).withRecovery("second"))
	m.expectEpochs("second", "++")
}

func TestABadWrapCostsOneEpochUntilTheNextRotation(t *testing.T) {
	otherKey, err := name("owner").identity().Holder().wrap(NewSecret())
	if err != nil {
		t.Fatal(err)
	}
	for _, bad := range [][]byte{make([]byte, wrapBytes), otherKey} {
		m := staffed(t)
		m.rotateBadly("writer", func(e *Entry) { wrapOf(e, "owner").sealed = bad })
		m.expectEpochs("owner", "++-")
		m.expectEpochs("reader", "+++")
		if _, err := m.Draft(name("owner").identity(), m.keys("owner"), now, add("new", ports.Reader)); !errors.Is(err, ErrNoKey) {
			t.Errorf("adding without the key gives %v", err)
		}
		m.do("owner", remove("writer")).expectEpochs("owner", "++-+")
		m.do("founder", rotate).expectEpochs("owner", "+++++")
	}
}

func TestAWrapMustHoldTheCommittedKey(t *testing.T) {
	self, committed, other := name("reader").identity(), NewSecret().commitment(), NewSecret()
	sealed, err := hpke.Seal(self.box().PublicKey(), hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), wrapInfo(self.Key(), committed), other[:])
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := self.unwrap(sealed, committed); ok {
		t.Error("members could be given different keys for one epoch")
	}
}

func TestRotationsMendABrokenLineOfKeys(t *testing.T) {
	m := staffed(t)
	for range maxEarlierKeys {
		m.rotateBadly("writer", func(e *Entry) { e.sealedKeys = nil })
	}
	m.do("owner", add("late", ports.Reader)).expectEpochs("late", "--"+strings.Repeat("-", maxEarlierKeys-1)+"+")
	m.do("owner", remove("writer")).expectEpochs("late", "--"+strings.Repeat("+", maxEarlierKeys+1))
	m.do("owner", rotate).expectEpochs("late", strings.Repeat("+", maxEarlierKeys+4))
}

func TestAMembersBadKeyStopsNoRotation(t *testing.T) {
	m, broken := staffed(t), add("broken", ports.Reader)
	broken.Subject.BoxKey = slices.Repeat([]byte{0xff}, boxKeyBytes)
	if _, err := m.Draft(name("owner").identity(), m.keys("owner"), now, broken); err == nil {
		t.Error("a device with a bad key can be added")
	}
	m.apply(m.forge("owner", broken, nil)).do("writer", rotate).expectEpochs("reader", "+++")
}
