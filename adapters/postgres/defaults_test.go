package postgres_test

import (
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// encoded returns a new database whose clients are expected to speak UTF-8, or
// else its own encoding.
func encoded(t *testing.T, engine testdb.Engine, encoding string, converted bool) ports.DatabaseURL {
	t.Helper()
	beside, name := engine.URL(t), "tarn_"+strings.ToLower(rand.Text()[:12])
	admin := testdb.Raw(t, beside)
	address, err := url.Parse(beside.Reveal())
	if err == nil {
		_, err = admin.Exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING " + encoding)
	}
	if err == nil && converted {
		_, err = admin.Exec("ALTER DATABASE " + name + " SET client_encoding = 'UTF8'")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return ports.NewDatabaseURL(address.String())
}

func TestADatabaseNeedNotBeInUTF8(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		ctx := t.Context()
		if servers, err := (postgres.Driver{}).InspectServers(ctx, encoded(t, engine, "SQL_ASCII", false)); err != nil || servers[0].Err != nil {
			t.Errorf("SQL_ASCII gives %+v, %v", servers, err)
		}
		if err := testdb.OpenURL(t, encoded(t, engine, "LATIN1", true), ports.RoleLocal).Local().Update(ctx, func(tx ports.LocalTx) error {
			if err := tx.IndexWriter().PutEntries(ctx, []ports.IndexEntry{{Place: 1, Memory: 1, Terms: "à 数据"}}); err != nil {
				return err
			}
			found, err := tx.Index().Match(ctx, [][]ports.Term{{"à"}, {"数据"}}, 0)
			if len(found) != 1 {
				t.Errorf("LATIN1 finds %v", found)
			}
			return err
		}); err != nil {
			t.Error(err)
		}
		if _, err := testdb.OpenURL(t, encoded(t, engine, "EUC_JP", false)).Schema().Ledger(ctx); !errors.Is(err, ports.ErrConfig) {
			t.Errorf("EUC_JP gives %v", err)
		}
	})
}

func TestASessionSetsItsOwnTimeouts(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		address := engine.URL(t)
		if _, err := testdb.Raw(t, address).Exec(`DO $$ DECLARE setting text; BEGIN
FOR setting IN SELECT name FROM pg_settings WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout') LOOP
  EXECUTE format('ALTER DATABASE %I SET %I = 3600000', current_database(), setting);
END LOOP; END $$`); err != nil {
			t.Fatal(err)
		}
		if err := testdb.OpenURL(t, address).Schema().Migrate(t.Context(), func(tx ports.SchemaTx) error {
			return tx.Exec(t.Context(), `DO $$ BEGIN
ASSERT current_setting('idle_in_transaction_session_timeout') = '10s';
ASSERT coalesce(current_setting('transaction_timeout', true), '0') = '0'; END $$`)
		}); err != nil {
			t.Error(err)
		}
	})
}
