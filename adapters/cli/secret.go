package cli

import (
	"bufio"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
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
	var code string
	if isTerminal(t.Stdin) {
		t.notef("Paste the code, then press Enter:")
		code = pastedCode(text, func() { t.notef("Reading on until the code is whole, or a line is empty.") })
	} else {
		code, _ = text.ReadString(0)
	}
	if code = strings.TrimSpace(code); code == "" {
		return "", ports.ErrUsage.Withf("stdin holds no code")
	}
	return code, nil
}

// pastedCode joins the lines into which a mail or a chat has wrapped a code, so
// that none is left for the shell to run.
func pastedCode(typed *bufio.Reader, askOnce func()) (code string) {
	for {
		line, err := typed.ReadString('\n')
		if code += line; err != nil || strings.TrimSpace(line) == "" || isWholeCode(code) {
			return code
		}
		if code == line {
			askOnce()
		}
	}
}

func isWholeCode(code string) bool {
	_, notGrant := wire.ParseGrant(code)
	_, notInvitation := membership.ParseInvitation(code)
	return notGrant == nil || notInvitation == nil
}
