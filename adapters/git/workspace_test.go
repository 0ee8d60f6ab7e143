package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestLocate(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(top, "gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	git := func(line string) string {
		t.Helper()
		command := exec.Command("git", strings.Fields("-c maintenance.auto=false -c user.name=a -c user.email=a@example.com "+line)...)
		command.Dir = top
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", line, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	expect := func(folder string, project ports.Project, root string) {
		t.Helper()
		want := ports.Workspace{Project: project, Root: filepath.Join(top, root)}
		if got, err := Locate(t.Context(), filepath.Join(top, folder)); err != nil || got != want {
			t.Errorf("%s: %+v, %v; want %+v", folder, got, err, want)
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(top, "shop/src"), 0o700), os.Symlink("shop/src", filepath.Join(top, "link"))); err != nil {
		t.Fatal(err)
	}
	expect("shop/src", "src", "shop/src")

	git("init shop")
	git("clone shop early")
	expect("shop/src", "shop", "shop")
	expect("early", "shop", "early")

	git("-C shop commit --allow-empty -m first")
	commit := ports.Project("commit:" + git("-C shop rev-parse HEAD")[:16])
	git("-C shop commit --allow-empty -m second")
	git("clone shop clone")
	git("-C shop worktree add ../tree")
	expect("link", commit, "shop")
	expect("clone", commit, "clone")
	expect("tree", commit, "tree")

	git("-C shop remote add fork https://example.com/ann/shop")
	expect("shop", "example.com/ann/shop", "shop")
	git("-C shop remote add origin https://ann:secret@example.com/acme/shop.git")
	git("config --global url.git@example.com:.insteadOf ex:")
	git("-C clone remote set-url origin ex:acme/shop")
	expect("clone", "example.com/acme/shop", "clone")

	t.Setenv("PATH", "") // a usual remote needs no git
	expect("tree", "example.com/acme/shop", "tree")
	expect("shop/src", "example.com/acme/shop", "shop")
}
