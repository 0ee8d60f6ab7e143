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
