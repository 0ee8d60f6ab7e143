package conformance

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestSignalsReachTheirTopicOnly(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		signals := engine.Open(t, ports.RoleLocal).Signals()
		if err := signals.Send(t.Context(), ports.TopicLocal, "unheard"); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var first ports.Signal
		err := signals.Listen(ctx, ports.TopicLocal, func() {
			if err := errors.Join(signals.Send(ctx, ports.TopicRelay, "other"), signals.Send(ctx, ports.TopicLocal, "wanted")); err != nil {
				t.Fatal(err)
			}
		}, func(signal ports.Signal) {
			if ctx.Err() == nil {
				first = signal
			}
			cancel()
		})
		if err == nil || first != "wanted" {
			t.Errorf("heard %q, and ended with %v", first, err)
		}
	})
}

func TestLinksAndTombstones(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, pool, other := t.Context(), ports.PoolID{1}, ports.PoolID{2}
		sound, forged, stone := ports.RecordID{1}, ports.RecordID{2}, ports.Tombstone{Record: ports.RecordID{1}, ByOwner: true}
		err := engine.Open(t, ports.RoleLocal).Local().Update(ctx, func(tx ports.LocalTx) error {
			links, stones := tx.LinkWriter(), tx.TombstoneWriter()
			if err := errors.Join(
				links.Put(ctx, ports.Link{Project: "a", Pool: other}), links.Put(ctx, ports.Link{Project: "a", Pool: pool}),
				links.Put(ctx, ports.Link{Pool: pool}), links.Put(ctx, ports.Link{Project: "b", Pool: pool}), links.Delete(ctx, "b"),
				links.Put(ctx, ports.Link{Project: "c", Pool: other}), stones.Add(ctx, other, stone), tx.ReplicaWriter().Delete(ctx, other),
				stones.Add(ctx, pool, stone), stones.Add(ctx, pool, ports.Tombstone{Record: sound}),
				tx.ArchiveWriter().Put(ctx, pool, []ports.ArchivedRecord{
					{ID: sound, Standing: ports.StandingQuarantined, Envelope: []byte("whole")},
					{ID: forged, Standing: ports.StandingForged, Envelope: []byte("whole")},
				}),
				stones.Bury(ctx, pool, sound, []byte("head")), stones.Bury(ctx, pool, forged, []byte("head")),
				tx.MemoryWriter().AddReceipts(ctx, pool, []ports.Receipt{{Record: sound, Operation: ports.OperationID{1}}, {Record: forged}}),
			); err != nil {
				return err
			}
			if got, err := tx.Links().List(ctx); !slices.Equal(got, []ports.Link{{Pool: pool}, {Project: "a", Pool: pool}}) {
				t.Errorf("the links are %v, %v", got, err)
			}
			for id, want := range map[ports.PoolID][]ports.Tombstone{pool: {stone}, other: nil} {
				if got, err := tx.Tombstones().On(ctx, id, []ports.RecordID{sound, forged}); !slices.Equal(got, want) {
					t.Errorf("the tombstones are %v, %v", got, err)
				}
			}
			if got, err := tx.Tombstones().Carriers(ctx, pool, []ports.OperationID{{1}}); !slices.Equal(got, []ports.RecordID{sound}) {
				t.Errorf("the carriers are %v, %v", got, err)
			}
			for id, want := range map[ports.RecordID]string{sound: "head", forged: "whole"} {
				if got, err := tx.Tombstones().Envelope(ctx, pool, id); string(got) != want {
					t.Errorf("the envelope is %q, %v; want %q", got, err, want)
				}
			}
			if _, err := tx.Tombstones().Envelope(ctx, other, sound); !errors.Is(err, ports.ErrNoRow) {
				t.Errorf("a missing envelope gives %v", err)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
