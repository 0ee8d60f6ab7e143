package recall

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tarnmem/tarn/ports"
)

// A Cursor continues a search or a timeline where a page ended.
type Cursor string

// newCursor packs numbers with a checksum of what they belong to.
func newCursor(subject string, numbers ...int64) Cursor {
	var raw []byte
	for _, number := range numbers {
		raw = binary.AppendVarint(raw, number)
	}
	check := ports.HashOf("tarn/v1/search-cursor", raw, []byte(subject))
	return Cursor(ports.Base32.EncodeToString(append(raw, check[:5]...)))
}

func (c Cursor) numbers(subject string, count int) ([]int64, error) {
	raw, _ := ports.Base32.DecodeString(string(c))
	reader, numbers := bytes.NewReader(raw), make([]int64, count)
	for i := range numbers {
		numbers[i], _ = binary.ReadVarint(reader)
	}
	// Whatever went wrong above, the cursor then does not come out the same.
	if newCursor(subject, numbers...) != c {
		return nil, ErrCursor
	}
	return numbers, nil
}

// position is what a search's cursor holds.
type position struct {
	// upTo is the last memory, or event, that the first page could see.
	upTo int64
	// rank counts the hits passed, shown or not, so that a memory that is
	// superseded between two pages moves no other. Nor does another filter.
	rank int
}

func (r Request) subject() string {
	return fmt.Sprintf("%t %t %t %q %s", r.Prompts, r.Exhaustive, r.Quick, r.Project, r.Query)
}

func (p position) cursor(request Request) Cursor {
	if p.rank == 0 {
		return ""
	}
	return newCursor(request.subject(), p.upTo, int64(p.rank))
}

// position returns where the page starts, in a store whose newest row is last.
func (r Request) position(last int64) (position, error) {
	if r.Cursor == "" {
		return position{upTo: last}, nil
	}
	numbers, err := r.Cursor.numbers(r.subject(), 2)
	if err != nil || numbers[0] < 0 || numbers[1] < 0 {
		return position{}, ErrCursor
	}
	return position{numbers[0], int(numbers[1])}, nil
}
