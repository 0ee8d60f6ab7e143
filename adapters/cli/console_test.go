package cli

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestTheLinkIsInNoArgument(t *testing.T) {
	folder := t.TempDir()
	given := filepath.Join(folder, "given")
	opener := filepath.Join(folder, map[string]string{"linux": "xdg-open", "darwin": "open"}[runtime.GOOS])
	if err := os.WriteFile(opener, []byte("#!/bin/sh\nprintf %s \"$1\" > "+given), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
	t.Setenv("TMPDIR", folder)
	openBrowser(&Terminal{Stderr: io.Discard}, "http://127.0.0.1:1/open?code=secret")

	var argument []byte
	for deadline := time.Now().Add(time.Minute); len(argument) == 0 && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		argument, _ = os.ReadFile(given)
	}
	path := strings.TrimPrefix(string(argument), "file://")
	page, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(string(page), "url=http://127.0.0.1:1/open?code=secret") {
		t.Errorf("the opener got %q, which holds %q: %v", argument, page, err)
	}
}
