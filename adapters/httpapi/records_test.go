package httpapi_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestADuplicateGetsItsFirstSequence(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		writer, reader := s.owner.Enroll(t, ports.Writer), s.owner.Enroll(t, ports.Reader)
		r := writer.Seal(t, "one", "two", "three")
		expectSeqs(t, writer, [][]byte{r[0], r[1], r[0]}, 1, 2, 1)
		expectSeqs(t, writer, [][]byte{r[2], r[1]}, 3, 2)
		expectLog(t, reader, "one", "two", "three")
	})
}

func TestAStaleEpochRefusesOnlyWhatIsNew(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		writer := s.owner.Enroll(t, ports.Writer)
		old := writer.Seal(t, "sent", "unsent")
		expectSeqs(t, writer, old[:1], 1)
		s.owner.Change(t, rotation)
		writer.Refresh(t)
		fresh := writer.Seal(t, "sealed again")
		expect(t, errorOf(writer.Append(t.Context(), fresh[0], old[1])), wire.ErrStaleEpoch)
		expectLog(t, s.owner, "sent")
		expectSeqs(t, writer, [][]byte{old[0], fresh[0]}, 1, 2)
	})
}

func TestNothingIsAppendedBetweenALeavingAndARotation(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		leaver := s.owner.Enroll(t, ports.Reader)
		leaver.Change(t, removal(leaver))
		expect(t, send(t, appending(t, s.owner, "readable by the leaver")), wire.ErrRotationDue)
		s.owner.Change(t, rotation)
		expectSeqs(t, s.owner, s.owner.Seal(t, "private"), 1)
	})
}

func TestAnotherProcessHonoursAChangeOfRoleAtOnce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		writer := s.owner.Enroll(t, ports.Writer).At(relaytest.StartOn(t, s.database).URL)
		expectSeqs(t, writer, writer.Seal(t, "allowed"), 1)
		s.owner.Change(t, membership.Change{Action: membership.ChangeRole, Subject: writer.Newcomer(), Role: ports.Reader})
		expect(t, send(t, appending(t, writer, "demoted")), wire.ErrRole)
		s.owner.Change(t, removal(writer))
		expect(t, errorOf(writer.PullAll(t.Context())), wire.ErrRemoved)
	})
}

func TestConcurrentWritersLeaveNoGap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		const writes = 64
		relays, reader := []string{s.URL, relaytest.StartOn(t, s.database).URL}, s.owner.Enroll(t, ports.Reader)
		want := make([]string, writes)
		var group errgroup.Group
		for i := range writes {
			text := fmt.Sprint("record ", i)
			records, refused := s.owner.Seal(t, text), appending(t, reader.At(relays[i%2]), text)
			group.Go(func() error {
				seqs, err := s.owner.At(relays[i%2]).Append(t.Context(), records...)
				if err == nil {
					want[seqs[0]-1] = text
				}
				return err
			})
			group.Go(func() error { // it shares their commits, and must fail alone
				if err := send(t, refused); !errors.Is(err, wire.ErrRole) {
					t.Errorf("the reader got %v", err)
				}
				return nil
			})
		}
		expect(t, group.Wait(), nil)
		expectLog(t, s.owner, want...)
	})
}

func TestOneOfRivalEntriesExtendsTheChain(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		relays := []string{s.URL, relaytest.StartOn(t, s.database).URL}
		var rivals []membership.Entry
		var requests []relaytest.Request
		for i := range 8 {
			rivals = append(rivals, s.owner.Draft(t, rotation))
			requests = append(requests, s.owner.At(relays[i%2]).Sign(wire.ExtendTarget(s.owner.Pool), rivals[i].Bytes()))
		}
		results, accepted := sendAll(t, requests...), 0
		for range requests {
			if err := <-results; err == nil {
				accepted++
			} else {
				expect(t, err, wire.ErrChainMoved)
			}
		}
		s.owner.Refresh(t)
		winner := slices.IndexFunc(rivals, func(e membership.Entry) bool { return e.Hash == s.owner.Chain.Head.Hash })
		if accepted != 1 || winner < 0 {
			t.Fatalf("%d entries were accepted, and the head is that of number %d", accepted, winner)
		}
		s.owner.Change(t, rotation)
		expect(t, s.owner.Extend(t.Context(), rivals[winner]), nil) // a late retry
	})
}

func cursorAfter(t *testing.T, cursor ports.Cursor, records [][]byte) ports.Cursor {
	t.Helper()
	for _, raw := range records {
		record, err := envelope.Parse(raw)
		expect(t, err, nil)
		cursor = wire.Advance(cursor, record.ID)
	}
	return cursor
}

func TestACursorOfAnotherLogIsAMismatch(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		kept, lost := s.owner.Seal(t, "one", "two"), s.owner.Seal(t, "lost", "lost", "lost")
		expectSeqs(t, s.owner, kept, 1, 2)
		for _, cursor := range []ports.Cursor{
			cursorAfter(t, ports.Cursor{}, lost[:1]), cursorAfter(t, ports.Cursor{}, lost[:2]), cursorAfter(t, ports.Cursor{}, lost), {Digest: ports.Hash{1}},
		} {
			expect(t, errorOf(s.owner.Pull(t.Context(), cursor)), wire.ErrLogMismatch)
		}
	})
}

func TestPagesAreBoundedInBytesAndInRecords(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		largest := strings.Repeat("x", wire.MaxRecordBytes-envelope.Overhead)
		for _, texts := range [][]string{{largest, largest}, {largest, largest}, slices.Repeat([]string{"small"}, wire.MaxRecords), {"last"}} {
			expect(t, send(t, appending(t, s.owner, texts...)), nil)
		}
		var cursor ports.Cursor
		for _, want := range []int{4, wire.MaxRecords, 1, 0} {
			page, err := s.owner.Pull(t.Context(), cursor)
			cursor = cursorAfter(t, cursor, page.Items)
			if err != nil || len(page.Items) != want || page.Heads.Log.Seq != 1005 || want > 0 && page.Digest != cursor.Digest {
				t.Fatalf("got %d records and %+v, %v; want %d", len(page.Items), page.Heads, err, want)
			}
		}
	})
}

func TestALockedPoolDelaysNoOther(t *testing.T) {
	t.Parallel()
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		// With so few connections, all pools share one lane.
		database := ports.DatabaseConfig{URL: engine.URL(t), MaxConns: 4}
		relay := relaytest.StartWith(t, relaytest.Options{Databases: ports.RelayDatabases{Control: database}})
		locked, free := relay.Founder(t), relay.Founder(t)
		var waiting <-chan error
		expect(t, testdb.OpenURL(t, database.URL).Pools().Update(t.Context(), locked.Pool, func(ports.PoolState, ports.PoolTx) error {
			waiting = sendAll(t, appending(t, locked, "waits"))
			err := errors.Join(testdb.AwaitLockWait(t, database.URL), send(t, appending(t, free, "passes")))
			if len(waiting) > 0 {
				t.Error("the locked pool answered first")
			}
			return err
		}), nil)
		expect(t, <-waiting, nil)
		expectLog(t, locked, "waits")
	})
}
