package package_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// testUnits has systemd read the relay's unit, and the one that `service install`
// writes. No service manager is asked.
func testUnits(t *testing.T, root string) {
	verify := func(unit string) {
		t.Helper()
		// A setting that systemd ignores gives only a warning.
		if text, err := command(t, root, nil, "systemd-analyze", "verify", unit).CombinedOutput(); err != nil || strings.Contains(string(text), filepath.Base(unit)) {
			t.Errorf("%s: %v\n%s", unit, err, text)
		}
	}
	binary, relay := filepath.Join(root, "usr/bin/tarn"), filepath.Join(t.TempDir(), "tarn-relay.service")
	text, err := os.ReadFile(filepath.Join(root, "usr/lib/systemd/system/tarn-relay.service"))
	must(t, err)
	must(t, os.WriteFile(relay, []byte(strings.Replace(string(text), "=/usr/bin/tarn ", "="+binary+" ", 1)), 0o644))
	verify(relay)
	output(t, command(t, root, nil, "systemd-analyze", "security", "--offline=true", "--threshold=15", relay))

	for _, name := range []string{`my tools 100% $HOME é`, `ana's "tools" a\b`} {
		dir := filepath.Join(t.TempDir(), name)
		must(t, os.Mkdir(dir, 0o700))
		must(t, os.Link(binary, filepath.Join(dir, "tarn")))
		must(t, os.Symlink("/bin/true", filepath.Join(dir, "systemctl")))
		output(t, command(t, dir, []string{"PATH=" + dir, "TARN_HOME=" + dir, "XDG_CONFIG_HOME=" + root}, filepath.Join(dir, "tarn"), "service", "install"))
		verify(filepath.Join(root, "systemd/user/tarn.service"))
	}
}
