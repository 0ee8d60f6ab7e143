package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyRealChangesCount(t *testing.T) {
	root, since := t.TempDir(), time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC)
	script := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q; mkdir dir; touch cloned edited staged 'comm itted'
		commit() { git add -A; GIT_COMMITTER_DATE=$1T00:00:00Z git -c maintenance.auto=false -c user.name=a -c user.email=a@b commit -qm m; }
		commit 2020-01-01; echo 1 >'comm itted'; commit 2020-09-01
		echo 1 >edited; echo 1 >staged; git add staged; touch untracked old`)
	script.Dir, script.Env = root, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := os.Chtimes(filepath.Join(root, "old"), time.Time{}, since.AddDate(0, 0, -1)); err != nil {
		t.Fatal(err)
	}
	want := map[string]bool{"cloned": false, "old": false, "dir": false, "../outside": false, "edited": true, "staged": true, "comm itted": true, "untracked": true}
	files := []string{"gone"}
	for file := range want {
		files = append(files, file)
	}
	got := lastChanges(t.Context(), root, files, since)
	for _, file := range files {
		if changed, exists := got[file]; exists != (file != "gone") || changed.After(since) != want[file] {
			t.Errorf("%s: %v, %v", file, changed, exists)
		}
	}
}
