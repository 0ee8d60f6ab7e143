package system

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func (h host) output(args ...string) []byte {
	h.t.Helper()
	printed, err := h.command(args...).Output()
	must(h.t, err)
	return printed
}

func TestBackupUnderWritesAndMovesRestoresIntoAnyLayout(t *testing.T) {
	t.Parallel()
	postgres := newestPostgres(t)
	o := newOperator(t, postgres.URL(t))
	o.register("pool-a", postgres.URL(t), ports.RolePool)
	o.register("pool-b", testdb.SQLite.URL(t), ports.RolePool)
	r := o.serve()
	writer, reader := newHost(t), newHost(t)
	foundTeam(writer, reader, r.URL, o.grant())
	var pools struct{ Pools []struct{ ID ports.PoolID } }
	writer.run(&pools, "pool", "list")
	bystander := o.founder(r, "pool-a")

	var written, moves atomic.Int64
	text := func(i int64) string { return fmt.Sprintf("Build %d needs the staging flag.", i) }
	write := func() error {
		defer written.Add(1)
		return errors.Join(writer.try(nil, "remember", text(written.Load()), "--pool", "team"), writer.try(nil, "sync"))
	}
	if o.serves("pool-b", pools.Pools[0].ID) {
		moves.Add(1)
	}
	stop := repeatedly(t, write, func() error {
		return o.try(nil, "move", "pool", pools.Pools[0].ID.String(), []string{"pool-a", "pool-b"}[moves.Add(1)%2])
	})
	file := filepath.Join(t.TempDir(), "relay.db")
	for (moves.Load() < 4 || written.Load() < 3) && !t.Failed() {
		o.run(nil, "backup", "relay", file, "--replace")
	}
	stop()
	recorded := bystander.AppendRequest(bystander.Seal(t, "after the backup")...)
	_, err := recorded.Send(t.Context())
	must(t, errors.Join(err, write()))
	reader.run(nil, "sync")

	oneFile, otherShards := newOperator(t, testdb.SQLite.URL(t)), newOperator(t, testdb.SQLite.URL(t))
	otherShards.configure("x", postgres.URL(t), ports.RolePool, ports.RoleReplay)
	otherShards.configure("y", testdb.SQLite.URL(t), ports.RolePool, ports.RoleReplay)
	for _, restored := range []*operator{oneFile, otherShards} {
		must(t, r.stop())
		restored.run(nil, "restore", "relay", file)
		r = restored.restart(r)
		if _, err := recorded.Send(t.Context()); !errors.Is(err, wire.ErrStaleIncarnation) {
			t.Errorf("the recorded request, sent again: %v", err)
		}
		reader.run(nil, "sync") // which refills the relay
		must(t, write())
		reader.expectSync(0, 1)
	}

	newcomer := newHost(t)
	newcomer.run(nil, "pool", "join", "--no-wait", "--name", "newcomer", writer.code("pool", "invite", "team", "--no-wait"))
	writer.run(nil, "sync")
	newcomer.run(nil, "sync")
	exported := newcomer.output("export", "--all-projects")
	for i := range written.Load() {
		if count := bytes.Count(exported, []byte(text(i))); count != 1 {
			t.Errorf("a newcomer gets %q %d times", text(i), count)
		}
	}
}

func TestRestoredInstanceCatchesUpWithItsOwnLaterMemories(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testdb.SQLite.URL(t))
	owner, member, file := newHost(t), newHost(t), filepath.Join(t.TempDir(), "tarn.db")
	foundTeam(owner, member, o.serve().URL, o.grant())
	owner.importNotes(0, 2)
	owner.run(nil, "backup", "local", file) // with both still in the outbox
	owner.importNotes(2, 2)
	owner.expectSync(4, 0)

	restored := owner
	restored.env = append(slices.Clone(owner.env), "TARN_DATABASE_URL="+newestPostgres(t).URL(t).Reveal())
	if problems := restored.status().Problems; !slices.Contains(problems, codeReport{"db_sqlite_data_left_behind"}) {
		t.Errorf("an empty database beside a full file has the problems %v", problems)
	}
	restored.run(nil, "restore", "local", file)
	restored.importNotes(4, 1)
	for _, device := range []host{restored, member} {
		if device.run(nil, "sync"); device.status().Memories != 5 || len(device.status().Problems) > 0 {
			t.Errorf("the status is %+v", device.status())
		}
	}
}

func TestFullDiskIsReportedAndReplacesNothing(t *testing.T) {
	t.Parallel()
	h, folder := newHost(t), t.TempDir()
	file := filepath.Join(folder, "tarn.db")
	h.run(nil, "remember", "a first memory")
	h.run(nil, "backup", "local", file)
	earlier, err := os.ReadFile(file)
	must(t, err)
	for i := range 8 {
		command := h.command("remember", "-")
		command.Stdin = strings.NewReader(strings.Repeat(fmt.Sprint("word ", i, " "), 30_000))
		must(t, command.Run())
	}
	target := "sqlite://" + filepath.Join(t.TempDir(), "target.db")
	for _, args := range [][]string{{"backup", "local", file, "--replace"}, {"transfer", "local", "--to", target, "--batch", "1"}} {
		limited := h.command(args...)
		limited.Path, limited.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 2000 && exec "$@"`, "sh"}, limited.Args...)
		_, err := limited.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !bytes.Contains(exit.Stderr, []byte("free space")) {
			t.Errorf("%s on a full disk: %v", args[0], err)
		}
	}
	entries, _ := os.ReadDir(folder)
	if now, _ := os.ReadFile(file); len(entries) != 1 || !bytes.Equal(now, earlier) {
		t.Errorf("the folder has %v, or the earlier backup has changed", entries)
	}
	var report struct{ Resumed int }
	if h.run(&report, "transfer", "local", "--to", target); report.Resumed == 0 {
		t.Error("the transfer did not resume once there was room")
	}
}

func TestScheduledBackupsAreKeptAndOutliveTheirNode(t *testing.T) {
	t.Parallel()
	o, folder := newOperator(t, testdb.SQLite.URL(t)), filepath.Join(t.TempDir(), "backups")
	config := fmt.Sprintf(`{"database": {"relay": {"control": {"url": %q}}}, "relay": {"backup": {"dir": %q, "every": "1s", "keep": 2}}}`, o.control.Reveal(), folder)
	must(t, errors.Join(os.WriteFile(filepath.Join(o.home, "config.json"), []byte(config), 0o600), os.WriteFile(folder, nil, 0o600)))
	type standing struct {
		File, Node string
		Problem    *codeReport
	}
	awaitBackup := func(reached func(standing) bool) (latest standing) {
		until(t, 50*time.Millisecond, func() error {
			var status struct{ Backup standing }
			o.run(&status, "cluster", "status")
			if latest = status.Backup; !reached(latest) {
				return fmt.Errorf("the backups stand at %+v", latest)
			}
			return nil
		})
		return latest
	}

	// The folder's name is taken, so the first node's job stays.
	first := o.serveOn("127.0.0.1:0", "--name", "first")
	awaitBackup(func(s standing) bool { return s.Problem != nil && s.Problem.Code == "backup_failing" })
	first.kill()
	must(t, errors.Join(os.Remove(folder), os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, "another.db"), nil, 0o600)))

	second := o.serveOn("127.0.0.1:0", "--name", "second")
	var latest standing
	for range 3 {
		latest = awaitBackup(func(s standing) bool { return s.Node == "second" && s.File != latest.File })
	}
	type queued struct {
		ID, State, Node string
		Pinned          bool
	}
	var listed struct{ Jobs []queued }
	if o.run(&listed, "job", "list"); !slices.Contains(listed.Jobs, queued{"backup/first", "waiting", "first", true}) {
		t.Errorf("the jobs are %v", listed.Jobs)
	}
	o.run(nil, "job", "drop", "backup/first")
	latest = awaitBackup(func(s standing) bool { return s.Problem == nil })
	must(t, second.stop())
	kept, err := filepath.Glob(filepath.Join(folder, "[ar]*"))
	if err != nil || len(kept) != 3 {
		t.Fatalf("the folder has %v, %v; want two backups and the other file", kept, err)
	}
	o.run(nil, "backup", "verify", kept[2])
}
