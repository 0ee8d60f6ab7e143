package transfer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// tally is the count of some rows and the sum of their hashes. A sum is the same
// in any order and over any number of shards.
type tally struct {
	rows int64
	sum  [4]uint64
}

func (t *tally) add(other tally) {
	t.rows += other.rows
	for i := range t.sum {
		t.sum[i] += other.sum[i]
	}
}

// hasher tallies rows one at a time. Backups store its results, so its spelling
// of a row never changes.
type hasher struct{ spelled []byte }

func (h *hasher) tally(row ports.Row) tally {
	h.spelled = h.spelled[:0]
	for _, cell := range row {
		if cell.Null {
			h.spelled = append(h.spelled, 0)
			continue
		}
		h.spelled = binary.AppendVarint(append(h.spelled, 1), cell.Number)
		h.spelled = append(binary.AppendUvarint(h.spelled, uint64(len(cell.Bytes))), cell.Bytes...)
	}
	hash, one := sha256.Sum256(h.spelled), tally{rows: 1}
	for i := range one.sum {
		one.sum[i] = binary.BigEndian.Uint64(hash[8*i:])
	}
	return one
}

// slot is one table of one of the targets.
type slot struct {
	target int
	table  *table
}

// tallies has no entry for a slot without rows.
type tallies map[slot]tally

func (all tallies) add(at slot, more tally) {
	sum := all[at]
	sum.add(more)
	all[at] = sum
}

func (all tallies) rows() (rows int64) {
	for _, t := range all {
		rows += t.rows
	}
	return rows
}

// firstDifference returns a slot in which two sets of tallies differ.
func firstDifference(a, b tallies) (slot, bool) {
	for _, either := range []tallies{a, b} {
		for at := range either {
			if a[at] != b[at] {
				return at, true
			}
		}
	}
	return slot{}, false
}

// Table is what was copied of one table.
type Table struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Hash string `json:"hash"`
}

// describe sums each table over some targets, or over all if none is given.
func (all tallies) describe(these tables, targets ...int) []Table {
	return ports.Map(these, func(t *table) Table {
		var total tally
		for at, part := range all {
			if at.table == t && (targets == nil || slices.Contains(targets, at.target)) {
				total.add(part)
			}
		}
		sum, _ := binary.Append(nil, binary.BigEndian, total.sum)
		return Table{Name: t.Table, Rows: total.rows, Hash: hex.EncodeToString(sum)}
	})
}
