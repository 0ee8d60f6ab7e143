package postgres_test

import (
	"testing"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestInspectALoneServer(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		servers, err := postgres.Driver{}.InspectServers(t.Context(), engine.URL(t))
		if err != nil || len(servers) != 1 {
			t.Fatal(servers, err)
		}
		if s := servers[0]; s.Err != nil || !s.Primary || s.Timeline != 1 || s.SystemID == "" || s.SharedSessions || s.StandbyNames != "" {
			t.Errorf("got %+v", s)
		}
	})
}
