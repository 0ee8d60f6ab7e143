package conformance

import (
	"encoding/json"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestCatalogIsReadable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		catalog, err := engine.Open(t, ports.RoleControl, ports.RolePool, ports.RoleReplay).Schema().Catalog(t.Context())
		if err != nil || len(catalog.Tables) == 0 {
			t.Fatal(catalog, err)
		}
		text, _ := json.Marshal(catalog.Tables[len(catalog.Tables)-5:])
		t.Log(string(text))
	})
}
