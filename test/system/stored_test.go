package system

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/test/testdb"
)

// Each archive in testdata/stored holds what one version wrote. None is ever
// changed or removed: every later version must open them all.
var storeAs = flag.String("store", "", "write what this version stores to testdata/stored/NAME.zip")

const storedPassphrase = "TARN_PASSPHRASE=a stored passphrase"

// storedHost has its home in a folder of the archive.
func storedHost(t *testing.T, folder, name string) host {
	return newHost(t).with("TARN_HOME=" + filepath.Join(folder, name))
}

func TestStoreThisVersion(t *testing.T) {
	t.Parallel()
	folder, transcripts := t.TempDir(), t.TempDir()
	operator, owner, member := storedHost(t, folder, "relay"), storedHost(t, folder, "owner"), storedHost(t, folder, "member")
	r := operator.serveOn("127.0.0.1:0", "--name", "relay")
	owner.run(nil, "pool", "create", "team", "--name", "desk", "--relay", r.URL, "--grant", operator.code("grant", "issue"))
	member.run(nil, "pool", "join", "--no-wait", "--name", "laptop", owner.code("pool", "invite", "team", "--no-wait"))
	owner.run(nil, "sync")
	owner.with(storedPassphrase).run(nil, "pool", "recovery", "export", "team", filepath.Join(folder, "recovery"))

	remember := func(h host, text string, flags ...string) string {
		h.run(nil, append([]string{"import", storedNote(t, text)}, flags...)...)
		var found struct{ Results []struct{ ID string } }
		h.run(&found, "recall", "search", "--all-projects", `"`+text+`"`)
		return found.Results[0].ID
	}
	member.run(nil, "sync")
	remember(member, "Déploiements need the staging flag 🦆", "--pool", "team")
	member.run(nil, "sync")
	owner.run(nil, "pool", "rotate", "team")
	owner.run(nil, "resolve", remember(owner, "Renew the certificate", "--pool", "team"))
	forgotten := remember(owner, "The vault code is marmalade", "--pool", "team")
	owner.run(nil, "sync")
	owner.run(nil, "forget", forgotten)
	owner.run(nil, "sync")
	member.run(nil, "sync")
	remember(owner, "Prefer tabs in makefiles")
	for _, name := range []string{"claude-story.jsonl", "codex-story.jsonl"} {
		text, err := os.ReadFile(filepath.Join("../../domain/capture/testdata", name))
		must(t, errors.Join(err, os.WriteFile(filepath.Join(transcripts, name), text, 0o600)))
	}
	owner.run(nil, "capture", transcripts)
	must(t, r.stop())
	remember(owner, "This one waits in the outbox", "--pool", "team")

	owner.run(nil, "backup", "local", filepath.Join(folder, "owner-backup.db"))
	// A backup leaves the host's name in its source, so it is taken from a copy.
	copied := t.TempDir()
	must(t, os.CopyFS(filepath.Join(copied, "relay"), os.DirFS(filepath.Join(folder, "relay"))))
	storedHost(t, copied, "relay").run(nil, "backup", "relay", filepath.Join(folder, "relay-backup.db"))
	must(t, errors.Join(
		os.WriteFile(filepath.Join(folder, "owner.jsonl"), owner.output("export", "--all-projects"), 0o600),
		os.WriteFile(filepath.Join(folder, "member.jsonl"), member.output("export", "--all-projects"), 0o600),
	))

	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	must(t, errors.Join(zipped.AddFS(os.DirFS(folder)), zipped.Close()))
	expectOpensWhole(t, archive.Bytes())
	if *storeAs != "" {
		file, err := os.OpenFile(filepath.Join("testdata", "stored", *storeAs+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		must(t, err)
		_, err = archive.WriteTo(file)
		must(t, errors.Join(err, file.Close()))
	}
}

func storedNote(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "note.jsonl")
	must(t, os.WriteFile(path, []byte(`{"project": "example.com/shop", "text": "`+text+`"}`), 0o600))
	return path
}

func TestWhatEveryVersionStoredOpensWhole(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/stored/*.zip")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := os.ReadFile(path)
			must(t, err)
			expectOpensWhole(t, archive)
		})
	}
}

func expectOpensWhole(t *testing.T, archive []byte) {
	folder := t.TempDir()
	zipped, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	must(t, os.CopyFS(folder, zipped))
	operator, owner, member := storedHost(t, folder, "relay"), storedHost(t, folder, "owner"), storedHost(t, folder, "member")
	expectHolds := func(h host, exported string) {
		t.Helper()
		lines, err := os.ReadFile(filepath.Join(folder, exported))
		must(t, err)
		now := h.output("export", "--all-projects")
		if want := exportedFields(t, lines); len(want) < 2 || !slices.EqualFunc(want, exportedFields(t, now), isPartOf) {
			t.Errorf("the export was\n%s\nand is\n%s", lines, now)
		}
		for _, question := range []string{"deploiements", "--state=resolved certificate"} {
			if found := h.output(slices.Concat([]string{"recall", "search", "--all-projects"}, strings.Fields(question))...); !bytes.Contains(found, []byte("mem_")) {
				t.Errorf("%q finds %s", question, found)
			}
		}
	}
	expectHolds(owner, "owner.jsonl")
	expectHolds(member, "member.jsonl")
	owner.run(nil, "migrate", "verify", "--local")
	if found := owner.output("recall", "search", "--all-projects", "--prompts", "the"); !bytes.Contains(found, []byte(`"text"`)) {
		t.Errorf("the captured prompts are %s", found)
	}

	restored := deviceOn(t, newestPostgres(t))
	restored.run(nil, "restore", "local", filepath.Join(folder, "owner-backup.db"))
	expectHolds(restored, "owner.jsonl")

	restoredRelay := newOperator(t, testdb.SQLite.URL(t))
	restoredRelay.run(nil, "restore", "relay", filepath.Join(folder, "relay-backup.db"))
	heir := newHost(t).with(storedPassphrase)
	heir.run(nil, "pool", "recovery", "use", filepath.Join(folder, "recovery"), "--name", "heir", "--relay", restoredRelay.serve().URL)
	heir.run(nil, "sync")
	expectHolds(heir, "member.jsonl")

	operator.run(nil, "migrate", "up", "--relay")
	operator.run(nil, "migrate", "verify", "--relay")
	var was, is struct{ Tables []storedTable }
	operator.run(&was, "backup", "verify", filepath.Join(folder, "relay-backup.db"))
	operator.run(&is, "backup", "relay", filepath.Join(folder, "now.db"))
	for _, table := range was.Tables {
		if !slices.Contains(is.Tables, table) {
			t.Errorf("the relay had %v, and has %v", table, is.Tables)
		}
	}
	r := operator.serve()
	for _, device := range []host{owner, member} {
		device.run(nil, "pool", "relocate", "team", r.URL)
		device.run(nil, "sync")
	}
	if !bytes.Contains(member.output("export", "--all-projects"), []byte("waits in the outbox")) {
		t.Error("the outbox did not arrive")
	}
}

type storedTable struct {
	Name string
	Rows int
}

type exportedLine map[string]json.RawMessage

// exportedFields returns the lines by ID.
func exportedFields(t *testing.T, export []byte) (lines []exportedLine) {
	for text := range bytes.Lines(export) {
		var line exportedLine
		must(t, json.Unmarshal(text, &line))
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b exportedLine) int { return bytes.Compare(a["id"], b["id"]) })
	return lines
}

// isPartOf allows for fields that a later version adds.
func isPartOf(old, now exportedLine) bool {
	for name, value := range old {
		if !bytes.Equal(value, now[name]) {
			return false
		}
	}
	return true
}
