package wire_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func TestFramesAreLimitedInNumber(t *testing.T) {
	full := wire.AppendFrames(nil, make([][]byte, wire.MaxRecords))
	if items, err := wire.ParseFrames(full); err != nil || len(items) != wire.MaxRecords {
		t.Errorf("got %d items, %v", len(items), err)
	}
	if _, err := wire.ParseFrames(wire.AppendFrames(full, [][]byte{nil})); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseFrames(f *testing.F) {
	f.Add(wire.AppendFrames(nil, [][]byte{[]byte("one"), nil}))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, body []byte) {
		if items, err := wire.ParseFrames(body); err == nil && !bytes.Equal(wire.AppendFrames(nil, items), body) {
			t.Fatal("the frames have a second encoding")
		}
	})
}

func FuzzParsePage(f *testing.F) {
	f.Add(wire.EncodePage(ports.Page{Heads: ports.Heads{Log: ports.Cursor{Seq: 1}}, Items: [][]byte{[]byte("one")}}))
	f.Add(bytes.Repeat([]byte{0xff}, 112))
	f.Fuzz(func(t *testing.T, body []byte) {
		page, err := wire.ParsePage(body)
		if err == nil && (!bytes.Equal(wire.EncodePage(page), body) || page.Heads.Log.Seq < 0 || page.Heads.Chain.Length < 0) {
			t.Fatalf("accepted as %+v", page)
		}
	})
}

func FuzzParseSeqs(f *testing.F) {
	f.Add(wire.EncodeSeqs([]ports.Seq{1, 1 << 40}), uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, count uint8) {
		if seqs, err := wire.ParseSeqs(body, int(count)); err == nil && (len(seqs) != int(count) || !bytes.Equal(wire.EncodeSeqs(seqs), body)) {
			t.Fatalf("accepted as %v", seqs)
		}
	})
}

func FuzzParseGraft(f *testing.F) {
	f.Add(wire.EncodeGraft(ports.Graft{Entries: [][]byte{[]byte("one")}}))
	f.Add(wire.EncodeGraft(ports.Graft{Entries: [][]byte{{}}, Grant: ports.PublicKey{1}, Proof: make([]byte, 64)}))
	f.Add([]byte{0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, body []byte) {
		if graft, err := wire.ParseGraft(body); err == nil && (len(graft.Entries) == 0 || !bytes.Equal(wire.EncodeGraft(graft), body)) {
			t.Fatalf("accepted as %+v", graft)
		}
	})
}
