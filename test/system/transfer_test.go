package system

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestInstanceGoesToPostgresAndBackThroughAKill(t *testing.T) {
	t.Parallel()
	h, notes := newHost(t), filepath.Join(t.TempDir(), "notes.jsonl")
	lines := fmt.Appendf(nil, `{"text": "%s"}`+"\n", strings.Repeat("longest ", memory.MaxTextBytes/8-1)+"🦆🦆")
	for i := range 300 {
		lines = fmt.Appendf(lines, `{"text": "Service %d retries %s uploads \u0000 at the café 🦆", "conversation": "c%d"}`+"\n", i, strings.Repeat("slow ", i%7), i%9)
	}
	must(t, os.WriteFile(notes, lines, 0o600))
	h.run(nil, "import", notes)
	h.run(nil, "capture", mustAbs(t, "../../domain/capture/testdata"))
	using := func(url ports.DatabaseURL) host {
		other := h
		other.env = append(slices.Clone(h.env), "TARN_DATABASE_URL="+url.Reveal())
		return other
	}
	onServer, back := using(newestPostgres(t).URL(t)), testdb.SQLite.URL(t)

	killed := onServer.command("transfer", "local", "--batch", "1")
	must(t, killed.Start())
	until(t, time.Millisecond, func() error {
		if status := onServer.output("migrate", "status", "--local"); !bytes.Contains(status, []byte(`"transfer":`)) {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
	killNow(killed)
	if !bytes.Contains(onServer.output("migrate", "status", "--local"), []byte(`"transfer":"verified"`)) {
		onServer.expectRefusal(1, "transfer_unfinished", "remember", "too early")
	}
	onServer.run(nil, "transfer", "local")
	onServer.run(nil, "transfer", "local", "--to", back.Reveal())

	for _, args := range [][]string{
		{"export", "--all-projects"}, {"recall", "search", "which slow uploads retry at the cafe?", "--limit", "40"},
		{"recall", "search", "longest"}, {"recall", "search", "uplxads"}, {"recall", "timeline", "--all-projects"},
	} {
		want := h.output(args...)
		for _, copied := range []host{onServer, using(back)} {
			if got := copied.output(args...); !bytes.Equal(got, want) || len(want) < 500 {
				t.Errorf("%v gives\n%.300s\nand gave\n%.300s", args, got, want)
			}
		}
	}
}

func mustAbs(t *testing.T, path string) string {
	absolute, err := filepath.Abs(path)
	must(t, err)
	return absolute
}

// The steps of "From one SQLite file to PostgreSQL" in docs/transfer.md.
func TestSQLiteRelayReachesPostgresWithOneRestart(t *testing.T) {
	t.Parallel()
	o, postgres := newOperator(t, testdb.SQLite.URL(t)), newestPostgres(t)
	r := o.serve()
	writer, reader := newHost(t), newHost(t)
	foundTeam(writer, reader, r.URL, o.grant())
	writer.importNotes(0, 20)
	writer.expectSync(20, 0)
	reader.expectSync(0, 20)
	bystander := o.founder(r, "control")
	recorded := bystander.AppendRequest(bystander.Seal(t, "once")...)
	_, err := recorded.Send(t.Context())
	must(t, err)

	o.register("main", postgres.URL(t), ports.RolePool, ports.RoleReplay)
	o.run(nil, "shard", "evacuate", "control")
	file, server := o.control, postgres.URL(t)
	o.expectRefusal(75, "database_in_use", "transfer", "relay", "--database", "control", "--to", server.Reveal())
	must(t, r.stop())
	o.run(nil, "transfer", "relay", "--database", "control", "--to", server.Reveal())
	o.control = server
	o.writeConfig()
	must(t, os.Remove(strings.TrimPrefix(file.Reveal(), "sqlite://")))
	o.restart(r)

	if _, err := recorded.Send(t.Context()); !errors.Is(err, wire.ErrReplayed) {
		t.Errorf("the recorded request, sent again: %v", err)
	}
	writer.importNotes(20, 1)
	writer.expectSync(1, 0)
	reader.expectSync(0, 1)
}
