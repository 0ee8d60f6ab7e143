package testdb_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/testdb"
)

// TestPrivateServer also checks the driver where that takes a server of its
// own: what an open costs, and each kind of outage.
func TestPrivateServer(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := testdb.StartServer(ctx, testdb.Settings{"listen_addresses": "127.0.0.1", "synchronous_commit": "off", "log_statement": "all"})
	must(err)
	t.Cleanup(func() {
		must(server.Close())
		if _, err := os.Stat(server.DataDir()); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the server's files are left: %v", err)
		}
	})
	url, err := server.NewDatabase(ctx)
	must(err)
	roles := []ports.Role{ports.RoleControl, ports.RolePool, ports.RoleReplay}
	first := testdb.OpenURL(t, url, roles...)
	must(first.Schema().Migrate(ctx, func(tx ports.SchemaTx) error {
		return tx.Exec(ctx, "DO $$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; END $$")
	}))
	must(first.Close())
	open := func(ctx context.Context) error {
		db := testdb.OpenURL(t, url)
		return errors.Join(migrate.Migrator{Roles: roles, Database: db, Histories: schema.History}.Ready(ctx), db.Close())
	}

	// A database that has been open for most of a second begins to probe its server.
	var log string
	for tries, took := 0, time.Hour; tries < 10 && took > 700*time.Millisecond; tries++ {
		began, logged := time.Now(), len(server.Log())
		must(open(ctx))
		took, log = time.Since(began), server.Log()[logged:]
	}
	if strings.Count(log, "LOG:  statement")+strings.Count(log, "LOG:  execute") != 2 {
		t.Errorf("an open should run the session's set-up and one query, but ran:\n%s", log)
	}

	resume := func() error { return server.Resume(ctx) }
	for name, outage := range map[string]struct{ begin, end func() error }{
		"frozen": {server.Freeze, server.Thaw}, "killed": {server.Kill, resume}, "stopped": {server.Stop, resume},
	} {
		must(outage.begin())
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		if err := open(brief); !errors.Is(err, ports.ErrDatabase) {
			t.Errorf("a %s server gives %v", name, err)
		}
		cancel()
		must(outage.end())
		must(open(ctx))
	}
}
