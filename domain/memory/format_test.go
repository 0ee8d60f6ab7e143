package memory

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

var vectorAuthor = ports.PublicKey([]byte(strings.Repeat("\x11", 32)))

func vectors() (create, supersede Operation) {
	create = Operation{
		Effect: Create, Salt: [16]byte([]byte(strings.Repeat("\x22", 16))),
		Content: ports.Content{Project: "example.com/shop", Text: "Use pnpm"},
		Details: ports.Details{Time: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Kind: ports.Decision, Files: "package.json"},
	}
	supersede = Operation{Effect: Supersede, Salt: [16]byte([]byte(strings.Repeat("\x33", 16))), Details: ports.Details{Time: create.Time}}
	supersede.Targets = ports.JoinOperationIDs([]ports.OperationID{NameOf(vectorAuthor, create.Encode())})
	return create, supersede
}

func TestTheDocumentedVectors(t *testing.T) {
	page, err := os.ReadFile("../../docs/operations-format.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := strings.Join(strings.Fields(string(page)), "")
	create, supersede := vectors()
	want := []string{IDOf(create.Content).String()}
	for _, o := range []Operation{create, supersede} {
		name := NameOf(vectorAuthor, o.Encode())
		want = append(want, "```"+hex.EncodeToString(o.Encode())+"```", "`"+hex.EncodeToString(name[:])+"`")
		if decoded, err := Decode(o.Encode()); err != nil || decoded != o {
			t.Errorf("decoded %+v, %v", decoded, err)
		}
	}
	for _, value := range want {
		if !strings.Contains(documented, value) {
			t.Errorf("the page lacks %s", value)
		}
	}
}

func TestLaterFieldsAndKindsAreTolerated(t *testing.T) {
	create, _ := vectors()
	later := create
	later.Kind = "warning"
	create.Kind = ports.Fact
	if got, err := Decode(append(later.Encode(), 0xc8, 0x01, 2, 'h', 'i')); err != nil || got != create {
		t.Errorf("decoded %+v, %v", got, err)
	}
}

func TestMalformedOperationsAreRefused(t *testing.T) {
	create, supersede := vectors()
	changed := func(o Operation, change func(*Operation)) []byte {
		change(&o)
		return o.Encode()
	}
	for name, encoded := range map[string][]byte{
		"a repeated field": append(create.Encode(), tagFiles, 1, 'x'),
		"a huge length":    append(create.Encode(), 20, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1),
		"no text":          changed(create, func(o *Operation) { o.Text = "" }),
		"no project":       changed(create, func(o *Operation) { o.Project = "" }),
		"not UTF-8":        changed(create, func(o *Operation) { o.By = "\xff" }),
		"year 10000":       changed(supersede, func(o *Operation) { o.Time = latest.Add(time.Second) }),
		"no target":        changed(supersede, func(o *Operation) { o.Targets = "" }),
		"half a target":    changed(supersede, func(o *Operation) { o.Targets += "x" }),
		"too many targets": changed(supersede, func(o *Operation) { o.Targets = ports.JoinOperationIDs(make([]ports.OperationID, maxNamed+1)) }),
	} {
		if _, err := Decode(encoded); err == nil || errors.Is(err, ErrLaterOperation) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEverySpellingOfARemoteIsOneProject(t *testing.T) {
	for want, remotes := range map[ports.Project][]string{
		"github.com/acme/shop": {
			"https://github.com/acme/shop", "https://GitHub.com/Acme/Shop.git/", "git@github.com:acme/shop.git", "github.com:/acme/shop",
			"ssh://git@github.com:22/acme/shop.git", "ssh://git@ssh.github.com:443/acme/shop", "git://github.com/acme/shop.git",
			"https://ann:p@ss/w#rd@github.com/acme/shop.git", "https://github.com/acme/shop?token=secret",
		},
		"dev.azure.com/acme/web/shop": {"https://acme@dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop"},
		"git.acme.io/web/shop":        {"https://git.acme.io/scm/web/shop.git", "ssh://git@git.acme.io:7999/web/shop.git"},
		"[fd00::1]/shop":              {"ssh://git@[fd00::1]:22/shop.git", "git@[fd00::1]:shop"},
		"":                            {"", "/srv/git/shop.git", "../shop", "shop", "sub/dir:name", "file:///srv/shop", `C:\git\shop`},
	} {
		for _, remote := range remotes {
			if got, ok := ProjectOfRemote(remote); got != want || ok != (want != "") {
				t.Errorf("%q gives %q, want %q", remote, got, want)
			}
		}
	}
}

func FuzzOperation(f *testing.F) {
	create, supersede := vectors()
	f.Add(create.Encode())
	f.Add(supersede.Encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		o, err := Decode(encoded)
		if err != nil {
			return
		}
		if again, err := Decode(o.Encode()); err != nil || again != o {
			t.Fatalf("%+v became %+v, %v", o, again, err)
		}
	})
}

// Whatever import takes must come back from export unchanged.
func FuzzImportLine(f *testing.F) {
	f.Add([]byte(`{"text": "a", "ref": 1, "time": "2026-01-02", "files": ["/w/a", "/b"], "project": "git@h.io:a/b.git", "supersedes": "x"}`))
	f.Add([]byte(`{"text": "\ud800", "state": "resolved", "kind": "todo", "project": "/w/../a@b:c"}`))
	here := ports.Workspace{Project: "p", Root: "/w"}
	f.Fuzz(func(t *testing.T, raw []byte) {
		first, err := parseLine(raw, here, earliest)
		if err != nil {
			return
		}
		exported, _ := json.Marshal(LineOf(Description{Memory: ports.Memory{ID: first.id, State: first.state, Content: first.Content, Details: first.Details}}))
		if second, err := parseLine(exported, here, latest); err != nil || second.draft != first.draft {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}

func FuzzRemote(f *testing.F) {
	f.Add("https://", "@example.com/a.git")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "s3cr3tpassw0rd"
		if strings.Contains(strings.ToLower(before+after), password) {
			return
		}
		if project, _ := ProjectOfRemote(before + password + "@" + after); strings.Contains(string(project), password) {
			t.Fatalf("the project is %q", project)
		}
	})
}
