package conformance

import (
	"errors"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestNamings(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx := t.Context()
		holding, changed := ports.Naming{Root: "/w\xff", Name: "b"}, ports.Naming{Root: "/w\xff", Name: "B", Became: "b"}
		adopted, dropped := ports.Naming{Name: "x/old", Became: "x/new"}, ports.Naming{Name: "x/old", Became: "x/fork"}
		err := engine.Open(t, ports.RoleLocal).Local().Update(ctx, func(tx ports.LocalTx) error {
			w := tx.NamingWriter()
			if err := errors.Join(
				w.Add(ctx, holding), w.Add(ctx, holding), w.Add(ctx, changed), w.Add(ctx, adopted), w.Add(ctx, ports.Naming{Root: "/v", Name: "b"}),
				w.Add(ctx, dropped), w.Delete(ctx, dropped), w.Delete(ctx, dropped),
			); err != nil {
				return err
			}
			if got, err := tx.Namings().In(ctx, holding.Root); !slices.Equal(got, []ports.Naming{changed, holding}) {
				t.Errorf("the work tree has %q, %v", got, err)
			}
			if got, err := tx.Namings().Of(ctx, holding.Name); !slices.Equal(got, []ports.Naming{{Root: "/v", Name: "b"}, holding}) {
				t.Errorf("the name has %q, %v", got, err)
			}
			if got, err := tx.Namings().Changed(ctx); !slices.Equal(got, []ports.Naming{adopted, changed}) {
				t.Errorf("the changes are %q, %v", got, err)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
