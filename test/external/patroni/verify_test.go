package patroni

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

// verify checks what must hold after any fault. The writers go on meanwhile.
func (s *scene) verify() {
	s.Helper()
	s.moving.Lock()
	defer s.moving.Unlock()
	s.awaitMoves()
	for _, p := range []*pool{s.steady, s.roving} {
		p.mu.Lock()
		records, spent := maps.Clone(p.records), slices.Clone(p.spent)
		p.mu.Unlock()
		s.verifyRecords(p, records)
		s.verifyNonces(spent)
		s.notef("%d records are at their sequences, and %d nonces are refused", len(records), len(spent))
	}
	s.verifyOwners("pool_routes", "pool", "pools", "id", 2)
	s.verifyOwners("bucket_routes", "bucket", "buckets", "bucket", ports.BucketCount)
	if s.Failed() {
		s.FailNow()
	}
}

func (s *scene) awaitMoves() {
	s.Helper()
	s.await(func() error {
		var live struct {
			Pools   []json.RawMessage `json:"pool_moves"`
			Buckets []json.RawMessage `json:"bucket_moves"`
		}
		err := s.try(&live, "move", "status")
		return errors.Join(err, unless(len(live.Pools)+len(live.Buckets) == 0, "still moving: %s", live))
	})
}

func (s *scene) verifyRecords(p *pool, known map[ports.Seq][]byte) {
	var stored [][]byte
	s.await(func() (err error) {
		stored, err = p.owner.PullAll(s.Context())
		return err
	})
	for seq, record := range known {
		if int(seq) > len(stored) || !bytes.Equal(stored[seq-1], record) {
			s.Fatalf("the record that a device saw at sequence %d is not there, among %d", seq, len(stored))
		}
	}
	if slices.SortFunc(stored, bytes.Compare); len(stored) != len(slices.CompactFunc(stored, bytes.Equal)) {
		s.Error("a record is stored twice")
	}
}

// verifyNonces sends every request again, and to either relay.
func (s *scene) verifyNonces(spent []answered) {
	var group errgroup.Group
	group.SetLimit(16)
	for i, request := range spent {
		request.URL = s.relays[i%len(s.relays)].URL
		group.Go(func() error {
			var refusal error
			_ = patronitest.Await(s.Context(), func() error {
				_, refusal = request.Send(s.Context())
				return unless(refusal == nil || !ports.Classify(refusal).Kind.Retryable(), "no answer yet")
			})
			tooOld := errors.Is(refusal, wire.ErrExpired) && time.Since(request.sent) > 4*time.Minute
			return unless(errors.Is(refusal, wire.ErrReplayed) || tooOld, "a request of %s, sent again, gets: %v", request.sent, refusal)
		})
	}
	must(s.T, group.Wait())
}

// verifyOwners requires that the fence rows which serve are exactly the routes.
func (s *scene) verifyOwners(routes, routeKey, fences, fenceKey string, count int) {
	var routed, serving []string
	must(s.T, s.sql(s.databases["control"], "SELECT array_agg(concat_ws(' ', "+routeKey+", shard, generation)) FROM "+routes, &routed))
	for shard, url := range s.databases {
		var here []string
		must(s.T, s.sql(url, "SELECT array_agg(concat_ws(' ', "+fenceKey+", '"+shard+"', generation)) FROM "+fences+" WHERE serving", &here))
		serving = append(serving, here...)
	}
	slices.Sort(routed)
	if slices.Sort(serving); len(routed) != count || !slices.Equal(routed, serving) {
		s.Errorf("the %d routes of %d %s are not the %d rows that serve:\n%.500s\n%.500s", len(routed), count, fences, len(serving), routed, serving)
	}
}
