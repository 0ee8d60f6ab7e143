package httpapi_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestRateLimits(t *testing.T) {
	t.Parallel()
	const burst = 10
	relay := relaytest.StartWith(t, relaytest.Options{
		Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}},
		RateLimit: ports.RateLimit{Burst: burst, PerSecond: 1 / time.Minute.Seconds()},
	})
	owner := relay.Founder(t)
	writer := owner.Enroll(t, ports.Writer)
	relay.Clock.Advance(burst * time.Minute)
	pull := func(device *relaytest.Device) (relaytest.Response, error) {
		return device.Sign(wire.PullTarget(owner.Pool, ports.Cursor{}), nil).Send(t.Context())
	}
	for range burst {
		expect(t, errorOf(pull(writer)), nil)
		expect(t, errorOf(pull(owner.Stranger())), wire.ErrNotMember)
	}
	recorded := writer.Sign(wire.PullTarget(owner.Pool, ports.Cursor{}), nil)
	if response, err := recorded.Send(t.Context()); response.Status != 429 || response.Problem.Code != "busy" || response.Header.Get("Retry-After") != "1" {
		t.Errorf("got %d %v, %v", response.Status, response.Header, err)
	}
	// All come from one address, as they do behind a proxy.
	expect(t, errorOf(pull(owner.Stranger())), wire.ErrNotMember)
	owner.Enroll(t, ports.Reader)
	relay.Founder(t)

	relay.Clock.Advance(2 * time.Minute)
	expect(t, send(t, recorded), wire.ErrReplayed)
	expect(t, errorOf(pull(writer)), nil)
	expect(t, errorOf(pull(writer)), wire.ErrBusy)
}

func TestAFullQueueAnswersBusyAtOnce(t *testing.T) {
	s := onSQLite(t)
	// The queue takes 24 MiB: two of these requests, and not a third.
	records := slices.Repeat(s.owner.Seal(t, strings.Repeat("x", wire.MaxRecordBytes-envelope.Overhead)), 9)
	large := []relaytest.Request{s.owner.AppendRequest(records...)}
	for range 2 {
		writer := s.owner.Enroll(t, ports.Writer)
		large = append(large, writer.AppendRequest(slices.Repeat(writer.Seal(t, strings.Repeat("x", wire.MaxRecordBytes-envelope.Overhead)), 9)...))
	}
	held, release := s.holdWrites()
	first := sendAll(t, appending(t, s.owner, "under way"))
	<-held
	s.Clock.Advance(-time.Minute) // however slow this machine, the database is not to count as stalled
	queued := sendAll(t, large...)
	expect(t, <-queued, wire.ErrBusy)
	release(ports.ErrDatabase)
	for _, result := range []<-chan error{first, queued, queued} {
		expect(t, <-result, wire.ErrUnavailable)
	}
	s.beforeWrite.Store(nil)
	expectSeqs(t, s.owner, records[:1], 1)
}

func TestAStalledDatabaseAnswersUnavailableAtOnce(t *testing.T) {
	s := onSQLite(t)
	held, release := s.holdWrites()
	first := sendAll(t, appending(t, s.owner, "slow"))
	<-held
	s.Clock.Advance(time.Minute)
	expect(t, send(t, appending(t, s.owner, "refused")), wire.ErrUnavailable)
	release(nil)
	expect(t, <-first, nil)
	expectLog(t, s.owner, "slow")
}

func TestUploadsUnderWayAreBounded(t *testing.T) {
	s := onSQLite(t)
	large, client := strings.Repeat("x", 64<<10), patientClient(t)
	var uploads []*io.PipeWriter
	for i := range 3 {
		writer := s.owner.Enroll(t, ports.Writer)
		request, err := writer.AppendRequest().HTTP(t.Context())
		expect(t, err, nil)
		body, upload := io.Pipe()
		t.Cleanup(func() { _ = upload.Close() })
		request.Body, request.ContentLength = body, wire.MaxRequestBytes
		request.Header.Set("Expect", "100-continue")
		go func() { _, _ = relaytest.Do(client, request) }()
		expect(t, errorOf(upload.Write([]byte{0})), nil)
		uploads = append(uploads, upload)
		if i == 0 { // one device has had its share, and the others have theirs
			recorded := appending(t, writer, large)
			expect(t, send(t, recorded), wire.ErrBusy)
			defer func() { // by then there is room
				for err := send(t, recorded); !errors.Is(err, wire.ErrReplayed); err = send(t, recorded) {
					expect(t, err, wire.ErrBusy)
				}
			}()
			expect(t, send(t, appending(t, s.owner, large)), nil)
		}
	}
	expect(t, send(t, appending(t, s.owner, large)), wire.ErrBusy)
	expect(t, send(t, appending(t, s.owner, "small")), nil)

	// A broken upload gives its room back, as soon as the relay notices.
	expect(t, uploads[0].Close(), nil)
	for deadline := time.Now().Add(20 * time.Second); send(t, appending(t, s.owner, large)) != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	expectLog(t, s.owner, large, "small", large)
}

func TestOneDevicesUnreadPagesLeaveRoomForOthers(t *testing.T) {
	s := onSQLite(t)
	large := strings.Repeat("x", wire.MaxRecordBytes-envelope.Overhead)
	expectSeqs(t, s.owner, s.owner.Seal(t, large, large, large, large), 1, 2, 3, 4)
	reader := s.owner.Enroll(t, ports.Reader)
	pull := func(meanwhile func()) error {
		signed := reader.Sign(wire.PullTarget(reader.Pool, ports.Cursor{}), nil)
		request := pool.Request{Target: signed.Target, Headers: signed.Headers}
		return s.Pull(t.Context(), reader.Pool, ports.Cursor{}, request, func(ports.Page) { meanwhile() })
	}
	expect(t, pull(func() {
		expect(t, pull(func() {
			expect(t, pull(func() {}), wire.ErrBusy)
			expect(t, errorOf(s.owner.Pull(t.Context(), ports.Cursor{})), nil)
		}), nil)
	}), nil)
}
