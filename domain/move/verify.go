package move

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/ports"
)

// verify reads back from both shards all that was copied.
func (c *poolCargo) verify(ctx context.Context, source, destination ports.Database) error {
	for from := (position{}); from != c.copied; {
		part, err := c.read(ctx, source, from, c.copied)
		if err != nil {
			return err
		}
		err = c.view(ctx, destination, func(ctx context.Context, state ports.PoolState, view ports.PoolView) error {
			if err := fence.Raise(&state.Mark, c.mark(phaseCopying)); err != nil {
				return err
			}
			return c.compare(ctx, view, from, part, c.copied)
		})
		if err != nil {
			return err
		}
		from = part.to
	}
	return nil
}

// compare checks a slice of the source against a copy that has come as far as
// copied. A row that the source has changed since is compared when that change
// is copied.
func (c *poolCargo) compare(ctx context.Context, destination ports.PoolView, from position, want slice, copied position) error {
	got, err := readSlice(ctx, destination, from, want.to)
	if err != nil {
		return err
	}
	exact := want.state.Changes == copied.changes
	rewritten := slices.DeleteFunc(slices.Clone(want.changed.Records), func(r ports.Record) bool { return r.Seq > copied.seq })
	sameRecord := func(want, got ports.Record) bool { return want.Changed > copied.changes || equalRecords(want, got) }
	if slices.EqualFunc(want.records, got.records, sameRecord) && contains(got.changed.Records, rewritten, exact) &&
		contains(got.changed.Entries, want.changed.Entries, exact) && contains(got.changed.Devices, want.changed.Devices, exact) &&
		contains(got.changed.Offers, want.changed.Offers, exact) {
		return nil
	}
	return ErrMismatch.Withf("the copy of %s differs from its source after record %d and change %d", c.id, from.seq, from.changes)
}

func equalRecords(a, b ports.Record) bool {
	return a.Cursor == b.Cursor && a.ID == b.ID && a.Changed == b.Changed && bytes.Equal(a.Envelope, b.Envelope)
}

// contains reports whether got has all of want, in order, and if exact no more.
func contains[Row any](got, want []Row, exact bool) bool {
	if exact && len(got) != len(want) {
		return false
	}
	for _, row := range got {
		if len(want) > 0 && reflect.DeepEqual(row, want[0]) {
			want = want[1:]
		}
	}
	return len(want) == 0
}
