package envelope

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

var (
	author = wire.DeriveSigner([]byte("author"), "test")
	key    = NewKey(ports.Hash{1}, [32]byte{2})
	header = Header{Pool: ports.PoolID{3}, Time: time.UnixMilli(1_800_000_000_123), Previous: ports.RecordID{4}, Forgets: []ports.RecordID{{5}}}
)

func sealed(t testing.TB) Envelope {
	t.Helper()
	e, err := Seal(author, key, header, []byte("a memory"))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEveryByteIsSigned(t *testing.T) {
	original := sealed(t)
	if err := original.Verify(); err != nil {
		t.Fatal(err)
	}
	for i := range original.Bytes() {
		raw := bytes.Clone(original.Bytes())
		raw[i] ^= 1
		e, err := Parse(raw)
		if err == nil && (e.Verify() == nil || e.ID == original.ID && i < len(original.WithoutBody())) {
			t.Errorf("byte %d can change unnoticed", i)
		}
	}
}

func TestAMemberCannotPassOffAnothersCiphertext(t *testing.T) {
	original, copier := sealed(t), wire.DeriveSigner([]byte("copier"), "test")
	victim, thief := wire.PublicKey(author), wire.PublicKey(copier)
	signed := bytes.Replace(original.raw[:original.signed], victim[:], thief[:], 1)
	copied, err := Parse(slices.Concat(signed, wire.Sign(copier, signatureLabel, signed), original.body()))
	if err != nil || copied.Verify() != nil {
		t.Fatal("the copy is not well signed", err)
	}
	if _, err := copied.Open(key); !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}

func TestSealKeepsToTheLimits(t *testing.T) {
	for _, c := range []struct {
		plaintext, forgets int
		want               error
	}{
		{wire.MaxRecordBytes - Overhead, 0, nil},
		{wire.MaxRecordBytes - Overhead + 1, 0, wire.ErrTooLarge},
		{wire.MaxRecordBytes - Overhead, 1, wire.ErrTooLarge},
		{0, MaxForgets, nil},
		{0, MaxForgets + 1, wire.ErrTooLarge},
	} {
		if _, err := Seal(author, key, Header{Forgets: make([]ports.RecordID, c.forgets)}, make([]byte, c.plaintext)); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnAbsurdClockStillSeals(t *testing.T) {
	for clock, want := range map[int]int{1900: 1970, 20000: 6429} {
		e, err := Seal(author, key, Header{Time: time.Date(clock, 1, 1, 0, 0, 0, 0, time.UTC)}, nil)
		if err != nil || e.Time.Year() != want {
			t.Errorf("the year %d gives %v, %v", clock, e.Time, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sealed(f).Bytes())
	f.Add(sealed(f).WithoutBody())
	f.Fuzz(func(t *testing.T, raw []byte) {
		e, err := Parse(raw)
		if err != nil {
			return
		}
		if bare, err := Parse(e.WithoutBody()); err != nil || bare.ID != e.ID || bare.HasBody() {
			t.Fatal("dropping the body changes the record", err)
		}
		if _, err := e.Time.MarshalJSON(); err != nil || !e.Time.Equal(e.ID.Time()) {
			t.Fatal(e.Time, err)
		}
		if plaintext, err := e.Open(key); err == nil && string(plaintext) != "a memory" {
			t.Fatalf("opened as %q", plaintext)
		}
		if e.Verify() == nil && e.Author == wire.PublicKey(author) && (e.Pool != header.Pool || e.Previous != header.Previous || !slices.Equal(e.Forgets, header.Forgets)) {
			t.Fatal("a header verifies that the author never signed")
		}
	})
}
