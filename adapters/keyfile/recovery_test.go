package keyfile_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/ports"
)

func TestRecoveryFileOpensOnlyWithItsPassphrase(t *testing.T) {
	t.Parallel()
	files, path := keyfile.RecoveryFiles{}, filepath.Join(t.TempDir(), "team.age")
	kit := ports.RecoveryKit{Pool: ports.PoolID{1}, Relay: ports.RelayAddress{URL: "http://relay", AllowHTTP: true}, Seed: ports.Seed{2}}
	if err := files.Write(path, "right", kit); err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := files.Write(path, "other", ports.RecoveryKit{}); err == nil {
		t.Error("a second export took the file's place")
	}
	retyped, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(append([]byte("\n"), saved...), []byte("\n"), []byte("\r\n")))
	for _, test := range []struct {
		content    []byte
		passphrase string
		want       ports.Code
	}{{retyped, "right", ""}, {saved, "wrong", "passphrase_wrong"}, {saved[:60], "right", "recovery_file"}, {nil, "right", "recovery_file"}} {
		if err := os.WriteFile(path, test.content, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := files.Read(path, test.passphrase)
		if test.want == "" && (err != nil || got != kit) || test.want != "" && !errors.Is(err, &ports.Error{Code: test.want}) {
			t.Errorf("got %+v and %v, want the code %q", got, err, test.want)
		}
	}
}
