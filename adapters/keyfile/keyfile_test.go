package keyfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/ports"
)

func TestFirstCommandsAgreeOnOneSeed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "home")
	store := keyfile.New(ports.Home{ConfigDir: dir})
	if _, err := store.DeviceSeed(); !errors.Is(err, ports.ErrKeyMissing) {
		t.Fatalf("a new home gives %v", err)
	}
	seeds, errs := make([]ports.Seed, 32), make([]error, 32)
	var callers sync.WaitGroup
	for i := range seeds {
		callers.Go(func() { seeds[i], errs[i] = store.EnsureDeviceSeed() })
	}
	callers.Wait()
	stored, err := store.DeviceSeed()
	if err := errors.Join(append(errs, err)...); err != nil || stored == (ports.Seed{}) {
		t.Fatal(stored, err)
	}
	for _, seed := range seeds {
		if seed != stored {
			t.Fatal("a caller got a seed that is not the stored one")
		}
	}
	if err := errors.Join(store.SaveRecoverySeed(ports.PoolID{1}, ports.Seed{2}), store.SetDeviceName("ada")); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 3 {
		t.Errorf("the folder holds %v", files)
	}
	for _, path := range append(files, dir) {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not owner-only: %v", path, err)
		}
	}
}

func TestSeedSurvivesAnEditorButNotDamage(t *testing.T) {
	dir := t.TempDir()
	store, path := keyfile.New(ports.Home{ConfigDir: dir}), filepath.Join(dir, "device.key")
	want, err := store.EnsureDeviceSeed()
	saved, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	line := strings.TrimSpace(string(saved))
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line + "\r\n")
	for content, whole := range map[string]bool{line: true, "\ufeff\r\n" + line + "\r\n\r\n": true, utf16: true, "": false, line[:len(line)-2]: false} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := store.EnsureDeviceSeed()
		if whole && (err != nil || got != want) || !whole && (err == nil || ports.Classify(err).Code != "key_damaged") {
			t.Errorf("%q gives error %v", content, err)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
}

func TestNameIsTheHostsUntilSet(t *testing.T) {
	store := keyfile.New(ports.Home{ConfigDir: t.TempDir()})
	host, _ := os.Hostname()
	if name, err := store.DeviceName(); err != nil || name != host {
		t.Errorf("got %q, %v", name, err)
	}
	err := errors.Join(store.SetDeviceName("first"), store.SetDeviceName("Zoë's laptop"))
	if name, readErr := store.DeviceName(); errors.Join(err, readErr) != nil || name != "Zoë's laptop" {
		t.Errorf("got %q, %v, %v", name, err, readErr)
	}
}
