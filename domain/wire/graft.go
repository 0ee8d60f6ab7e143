package wire

import (
	"crypto/ed25519"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

const graftGrantBytes = ed25519.PublicKeySize + ed25519.SignatureSize

// The limits of a graft's entries, which leave room for its grant and framing.
const (
	MaxGraftEntries = MaxRecords - 1
	MaxGraftBytes   = MaxRequestBytes - graftGrantBytes - MaxRecords*FrameOverhead
)

// EncodeGraft returns a frame for the grant, which may be empty, and one for
// each entry. The request's method says whether it replaces.
func EncodeGraft(graft ports.Graft) []byte {
	var grant []byte
	if len(graft.Proof) > 0 {
		grant = slices.Concat(graft.Grant[:], graft.Proof)
	}
	return AppendFrames(nil, append([][]byte{grant}, graft.Entries...))
}

// ParseGraft reads what [EncodeGraft] wrote.
func ParseGraft(body []byte) (graft ports.Graft, err error) {
	frames, err := ParseFrames(body)
	if err != nil {
		return graft, err
	}
	if len(frames) < 2 || len(frames[0]) != 0 && len(frames[0]) != graftGrantBytes {
		return graft, ErrMalformed.Withf("the body is not a grant followed by chain entries")
	}
	graft.Entries, graft.Proof = frames[1:], frames[0][copy(graft.Grant[:], frames[0]):]
	return graft, nil
}
