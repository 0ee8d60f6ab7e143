package system

import (
	"maps"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestTwoProcessesAcceptOneOf64Copies(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		operator := newHost(t, "TARN_RELAY_DATABASE_URL="+engine.URL(t).Reveal())
		first, second := operator.serve(), operator.serve()
		var issued struct{ Code string }
		operator.run(&issued, "grant", "issue")
		grant, err := wire.ParseGrant(issued.Code)
		if err != nil {
			t.Fatal(err)
		}
		device := relaytest.NewDevice(t, first.URL).Create(t, grant)
		request := device.AppendRequest(device.Seal(t, "once")...)
		if got := request.Flood(t.Context(), 64, first.URL, second.URL); !maps.Equal(got, map[ports.Code]int{"": 1, "replayed": 63}) {
			t.Errorf("got %v", got)
		}

		for _, killed := range []*relay{first, second} {
			if err := killed.process.Process.Kill(); err != nil {
				t.Fatal(err)
			}
		}
		request.URL = operator.serve().URL
		if response, err := request.Send(t.Context()); response.Problem.Code != "replayed" {
			t.Errorf("after kill -9 the copy gets %v", err)
		}
		if records, err := device.At(request.URL).PullAll(t.Context()); err != nil || len(records) != 1 {
			t.Errorf("after kill -9 the pool has %d records, %v", len(records), err)
		}
	})
}
