package cli

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
)

func TestAWrappedCodeIsReadToItsEndAndNoFurther(t *testing.T) {
	code := wire.NewGrant().Code()
	for _, pasted := range []string{code + "\n", " \"" + code[:9] + "\r\n  " + code[9:30] + "\n" + code[30:] + "\"\n", code[:30] + "\n\n"} {
		typed := bufio.NewReader(strings.NewReader(pasted + "next\n"))
		got := pastedCode(typed, func() {})
		if rest, _ := io.ReadAll(typed); got != pasted || string(rest) != "next\n" {
			t.Errorf("of %q it read %q, and left %q", pasted, got, rest)
		}
	}
}
