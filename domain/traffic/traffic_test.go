package traffic

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

type setClock struct {
	ports.SystemClock
	now time.Time
}

func (c *setClock) Now() time.Time { return c.now }

var noon = time.Date(2030, 1, 1, 12, 0, 30, 0, time.UTC)

func flush(t *testing.T, recorder *Recorder) {
	t.Helper()
	if err := recorder.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, control ports.ControlStore, now time.Time, span, step time.Duration) (series *Series) {
	t.Helper()
	err := control.View(t.Context(), func(tx ports.ControlTx) (err error) {
		series, err = Read(t.Context(), tx.Traffic, now, span, step)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return series
}

func TestProcessesAddUp(t *testing.T) {
	control, clock := testdb.SQLite.Open(t, ports.RoleControl).Control(), &setClock{now: noon}
	one, other := NewRecorder(control, clock), NewRecorder(control, clock)
	for range 95 {
		one.Observe(ports.ServedRequest{Endpoint: "append", Began: noon, Duration: 3 * time.Millisecond})
	}
	for _, request := range []ports.ServedRequest{
		{Began: noon, Duration: 2 * time.Second},
		{Began: noon, Duration: 2 * time.Second, Code: ports.CodeAbandoned},
		{Began: noon, Code: "replayed"},
		{Began: noon, Code: "unavailable", Failed: true},
		{Began: noon.Add(-time.Minute), Duration: time.Minute, LongPoll: true, Code: ports.CodeAbandoned},
		{Began: noon, Endpoint: "readyz"},
		{Began: noon.Add(-59 * time.Minute)},
		{Began: noon.Add(-time.Hour)},
	} {
		other.Observe(request)
	}
	flush(t, one)
	flush(t, other)
	flush(t, one)

	hour := read(t, control, noon, time.Hour, time.Minute)
	if now := hour.Steps[59]; now.Served != 97 || now.Refused != 1 || now.Failed != 2 || hour.Steps[0].Served != 1 || hour.Total.Requests() != 101 {
		t.Errorf("the last minute is %+v, of %d requests in all", now, hour.Total.Requests())
	}
	for share, want := range map[float64]time.Duration{0.5: 3 * time.Millisecond, 1: 2 * time.Second} {
		if got := hour.Total.Latency(share); math.Abs(float64(got)/float64(want)-1) > 0.2 {
			t.Errorf("a share of %v took %v, want %v", share, got, want)
		}
	}

	clock.now = noon.Add(Retention - time.Minute)
	one.Observe(ports.ServedRequest{Began: clock.now})
	flush(t, one)
	if kept := read(t, control, clock.now, 2*Retention, time.Hour).Total.Requests(); kept != 101 {
		t.Errorf("%d requests are kept after a day, want those of noon and the new one", kept)
	}
}

func TestAFailedFlushLosesNothing(t *testing.T) {
	control := testdb.SQLite.Open(t, ports.RoleControl).Control()
	recorder := NewRecorder(control, &setClock{now: noon})
	recorder.Observe(ports.ServedRequest{Began: noon, Duration: time.Hour})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := recorder.Flush(ended); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	flush(t, recorder)
	if total := read(t, control, noon, time.Hour, time.Minute).Total; total.Served != 1 || total.Latency(1) < time.Minute {
		t.Errorf("got %+v", total)
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	recorder, request := NewRecorder(nil, nil), ports.ServedRequest{Endpoint: "append", Began: noon, Duration: time.Millisecond}
	if allocations := testing.AllocsPerRun(100, func() { recorder.Observe(request) }); allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func BenchmarkObserve(b *testing.B) {
	recorder, request := NewRecorder(nil, nil), ports.ServedRequest{Endpoint: "append", Began: noon, Duration: time.Millisecond}
	for b.Loop() {
		recorder.Observe(request)
	}
}

func FuzzHistogram(f *testing.F) {
	f.Add([]byte{3, 2, 200, 0x80, 0x01, 7})
	f.Fuzz(func(t *testing.T, stored []byte) {
		var read, again Tally
		read.add(ports.TrafficMinute{Latencies: stored})
		if again.add(read.asMinute(noon)); again != read {
			t.Errorf("%x does not survive being stored again", stored)
		}
	})
}
