package cli

import (
	"bufio"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/ports"
)

const maxSecretBytes = 16 << 10

// secret returns the argument, what stdin holds if that is "-", or else the
// environment variable.
func (t *Terminal) secret(argument, variable string) (string, error) {
	if argument == "" {
		return strings.TrimSpace(os.Getenv(variable)), nil
	} else if argument != "-" {
		return argument, nil
	}
	text := bufio.NewReader(transform.NewReader(io.LimitReader(t.Stdin, maxSecretBytes), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	end := byte(0) // a file may have wrapped the code
	if isTerminal(t.Stdin) {
		t.notef("Paste the code, then press Enter:")
		end = '\n'
	}
	code, _ := text.ReadString(end)
	if code = strings.TrimSpace(code); code == "" {
		return "", ports.ErrUsage.Withf("stdin holds no code")
	}
	return code, nil
}
