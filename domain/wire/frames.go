package wire

import (
	"encoding/binary"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tarnmem/tarn/ports"
)

// The media types of the protocol's bodies.
const (
	TypeBinary  = "application/octet-stream"
	TypeJSON    = "application/json"
	TypeProblem = "application/problem+json"
)

// FrameOverhead is what a frame adds to its item: a big-endian length.
const FrameOverhead = 4

const seqBytes = 8

// AppendFrames appends one frame for each item.
func AppendFrames(body []byte, items [][]byte) []byte {
	size := len(body)
	for _, item := range items {
		size += FrameOverhead + len(item)
	}
	if size > cap(body) {
		body = append(make([]byte, 0, size), body...)
	}
	for _, item := range items {
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(item))), item...)
	}
	return body
}

// ParseFrames splits body into at most [MaxRecords] items, which share its memory.
func ParseFrames(body []byte) ([][]byte, error) {
	var items [][]byte
	for rest := cryptobyte.String(body); !rest.Empty(); {
		var size uint32
		var item []byte
		if !rest.ReadUint32(&size) || !rest.ReadBytes(&item, int(size)) {
			return nil, ErrMalformed.Withf("frame %d is cut short", len(items)+1)
		}
		if len(items) == MaxRecords {
			return nil, ErrTooLarge.Withf("the body has more than %d frames", MaxRecords)
		}
		items = append(items, item[:size:size])
	}
	return items, nil
}

// EncodePage returns the heads and the digest, followed by the items' frames.
func EncodePage(page ports.Page) []byte {
	log, chain := page.Heads.Log, page.Heads.Chain
	body := append(binary.BigEndian.AppendUint64(nil, uint64(log.Seq)), log.Digest[:]...)
	body = append(binary.BigEndian.AppendUint64(body, uint64(chain.Length)), chain.Hash[:]...)
	return AppendFrames(append(body, page.Digest[:]...), page.Items)
}

// ParsePage reads what [EncodePage] wrote.
func ParsePage(body []byte) (page ports.Page, err error) {
	rest := cryptobyte.String(body)
	log, chain := &page.Heads.Log, &page.Heads.Chain
	if !ReadCount(&rest, &log.Seq) || !rest.CopyBytes(log.Digest[:]) ||
		!ReadCount(&rest, &chain.Length) || !rest.CopyBytes(chain.Hash[:]) || !rest.CopyBytes(page.Digest[:]) {
		return ports.Page{}, ErrMalformed.Withf("the page has no heads")
	}
	page.Items, err = ParseFrames(rest)
	return page, err
}

// EncodeSeqs returns the answer to an append.
func EncodeSeqs(seqs []ports.Seq) []byte {
	body := make([]byte, 0, seqBytes*len(seqs))
	for _, seq := range seqs {
		body = binary.BigEndian.AppendUint64(body, uint64(seq))
	}
	return body
}

// ParseSeqs reads the answer to an append of count records.
func ParseSeqs(body []byte, count int) ([]ports.Seq, error) {
	rest := cryptobyte.String(body)
	seqs := make([]ports.Seq, count)
	ok := len(body) == seqBytes*count
	for i := range seqs {
		ok = ok && ReadCount(&rest, &seqs[i]) && seqs[i] > 0
	}
	if !ok {
		return nil, ErrMalformed.Withf("the answer does not hold %d sequences", count)
	}
	return seqs, nil
}

// maxMillis keeps a time within the four-digit years that JSON can spell.
const maxMillis = 1<<47 - 1

// Millis returns the nearest time to t that [ReadTime] accepts.
func Millis(t time.Time) uint64 { return uint64(min(max(t.UnixMilli(), 0), maxMillis)) }

// ReadTime reads eight big-endian bytes of milliseconds since 1970.
func ReadTime(from *cryptobyte.String, into *time.Time) bool {
	var millis uint64
	ok := from.ReadUint64(&millis)
	*into = time.UnixMilli(int64(millis)).UTC()
	return ok && millis <= maxMillis
}

// ReadCount reads eight big-endian bytes that must not make a negative number.
func ReadCount[N ~int64](from *cryptobyte.String, into *N) bool {
	var raw uint64
	ok := from.ReadUint64(&raw)
	*into = N(raw)
	return ok && *into >= 0
}
