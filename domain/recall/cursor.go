package recall

import (
	"bytes"
	"encoding/binary"

	"github.com/tarnmem/tarn/ports"
)

// A Cursor continues a search where a page ended.
type Cursor string

// position is what a cursor holds.
type position struct {
	// upTo is the last memory that the first page could see.
	upTo ports.MemorySeq
	// rank counts the hits passed, shown or not, so that a memory that is
	// superseded between two pages moves no other.
	rank int
}

func (p position) cursor(request Request) Cursor {
	raw := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(p.upTo)), uint64(p.rank))
	check := ports.HashOf("tarn/v1/search-cursor", bytes.Join([][]byte{raw, []byte(request.Project), []byte(request.Query)}, []byte{0}))
	return Cursor(ports.Base32.EncodeToString(append(raw, check[:5]...)))
}

func (r Request) position() (position, error) {
	raw, _ := ports.Base32.DecodeString(string(r.Cursor))
	reader := bytes.NewReader(raw)
	upTo, _ := binary.ReadUvarint(reader)
	rank, _ := binary.ReadUvarint(reader)
	// Whatever went wrong above, the cursor then does not come out the same.
	at := position{ports.MemorySeq(upTo), int(rank)}
	if at.upTo < 0 || at.rank < 0 || at.cursor(r) != r.Cursor {
		return position{}, ErrCursor
	}
	return at, nil
}
