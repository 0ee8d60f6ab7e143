package conformance

import (
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestHealthNeedsNoTable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		health := engine.Open(t).Health(t.Context())
		if health.Problem != nil || (health.Server != nil) != (engine.Dialect == ports.Postgres) {
			t.Fatalf("got %+v", health)
		}
		if server := health.Server; server != nil && (server.System == "" || server.Timeline == 0 || server.Primary != server.Hosts[0]) {
			t.Errorf("got %+v", server)
		}
	})
}

func TestConnectionsCountATransaction(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		db := engine.Open(t, ports.RoleControl)
		var during ports.Connections
		err := db.Control().View(t.Context(), func(ports.ControlTx) error {
			during = db.Connections()
			return nil
		})
		if err != nil || during.InUse != 1 || during.Open < 1 || during.Open > during.Max {
			t.Fatalf("in a transaction: got %+v, %v", during, err)
		}
		if after := db.Connections(); after.InUse != 0 {
			t.Errorf("after it: got %+v", after)
		}
	})
}
