package transfer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tarnmem/tarn/adapters/backupfile"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func writeFile(t *testing.T, path, content string) {
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func backUp(t *testing.T, source ports.DatabaseURL) string {
	file := filepath.Join(t.TempDir(), "my backups", "tarn #1?.db")
	must(t, secondOf(copier.BackUpLocal(t.Context(), on(source), transfer.Destination{File: file}, transfer.Options{})))
	return file
}

func expectOnly(t *testing.T, file, content string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Dir(file)); err != nil || len(entries) != 1 || contentOf(t, file) != content {
		t.Fatalf("the folder has %v, %v, or the file has changed", entries, err)
	}
}

func TestInstanceIsBackedUpBesideAWriterAndRestored(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		source, target := newInstance(t, engine), engine.URL(t)
		var file string
		must(t, testdb.OpenURL(t, source).Copier().Freeze(t.Context(), func() error {
			file = backUp(t, source)
			return nil
		}))
		content := contentOf(t, file)
		refusedCopy(t, errKilled)(killedAt(4).RestoreLocal(t.Context(), file, on(target), inTens))
		must(t, secondOf(copier.RestoreLocal(t.Context(), file, on(target), inTens)))
		expectSameInstance(t, source, target)
		refusedCopy(t, ports.ErrUsage)(untouching(t).RestoreRelay(t.Context(), file, single(t, engine), inTens))
		refused[ports.Database](t, migrate.ErrSealed)(copier.Opener.Ready(t.Context(), migrate.LocalTarget(on(ports.SQLiteURL(file)))))
		expectOnly(t, file, content)
	})
}

func TestDamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	file := backUp(t, newInstance(t, testdb.SQLite))
	whole := contentOf(t, file)
	expectRefusal := func() {
		t.Helper()
		refused[transfer.Backup](t, ports.ErrBackupDamaged)(copier.Verify(t.Context(), file, transfer.Options{}))
		refusedCopy(t, ports.ErrBackupDamaged)(untouching(t).RestoreLocal(t.Context(), file, on(testdb.SQLite.URL(t)), transfer.Options{}))
	}
	damaged := []string{whole[:len(whole)-1], whole[:len(whole)-8192], whole[:100], whole + "\x00"}
	for at := 61; at < len(whole); at += len(whole) / 20 {
		damaged = append(damaged, whole[:at]+string([]byte{whole[at] ^ 1})+whole[at+1:])
	}
	for _, content := range damaged {
		writeFile(t, file, content)
		expectRefusal()
	}

	// The manifest finds what a new seal would hide.
	must(t, secondOf(backupfile.Files{}.Create(file, true, func(draft ports.DatabaseURL) error {
		writeFile(t, draftOf(file), whole)
		exec(t, draft, "DELETE FROM events WHERE seq = 2")
		return nil
	})))
	expectRefusal()
}

func draftOf(file string) string {
	return filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".tarn-draft", "backup.db")
}

func TestBackupThatDoesNotReadBackReplacesNothing(t *testing.T) {
	t.Parallel()
	source := newInstance(t, testdb.SQLite)
	file := backUp(t, source)
	earlier := contentOf(t, file)
	spoil := atStage(transfer.Verifying, func() { exec(t, ports.SQLiteURL(draftOf(file)), "DELETE FROM events WHERE seq = 2") })
	refused[transfer.Backup](t, transfer.ErrTargetChanged)(copier.BackUpLocal(t.Context(), on(source), transfer.Destination{File: file, Replace: true}, spoil))
	expectOnly(t, file, earlier)
}

func TestFailedBackupReplacesNothing(t *testing.T) {
	t.Parallel()
	source := newInstance(t, testdb.SQLite)
	file := backUp(t, source)
	earlier := contentOf(t, file)
	exec(t, source, "DELETE FROM events")
	for writes := range int64(4) {
		refused[transfer.Backup](t, errKilled)(killedAt(writes).BackUpLocal(t.Context(), on(source), transfer.Destination{File: file, Replace: true}, transfer.Options{}))
		expectOnly(t, file, earlier)
	}
	for _, to := range []transfer.Destination{{File: file}, {File: pathOf(source), Replace: true}} {
		if _, err := untouching(t).BackUpLocal(t.Context(), on(source), to, transfer.Options{}); err == nil || ports.Classify(err).Code != "backup_exists" {
			t.Errorf("%v: %v", to, err)
		}
	}

	killed := filepath.Join(filepath.Dir(file), ".older.db.tarn-draft")
	must(t, os.Mkdir(killed, 0o700))
	writeFile(t, filepath.Join(killed, "backup.db"), "half")
	must(t, secondOf(copier.BackUpLocal(t.Context(), on(source), transfer.Destination{File: file, Replace: true}, transfer.Options{})))
	if expectOnly(t, file, contentOf(t, file)); contentOf(t, file) == earlier {
		t.Error("the earlier backup was not replaced")
	}
}
