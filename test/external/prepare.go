package external

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/tarnmem/tarn/test/patronitest"
)

const binaryVariable = "TARN_TEST_BINARY"

// Prepare builds tarn, and then cuts the tests off from the network. Call it
// first in the TestMain of a folder below this one.
func Prepare() error {
	if !Enabled() {
		return nil
	}
	if Binary() == "" {
		binary := os.Args[0] + ".tarn" // beside the test's own, which go test removes
		if output, err := exec.Command("go", "build", "-o", binary, "../../../cmd/tarn").CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, output)
		}
		if err := os.Setenv(binaryVariable, binary); err != nil {
			return err
		}
	}
	return patronitest.Isolate()
}

// Binary returns the path of what [Prepare] built.
func Binary() string { return os.Getenv(binaryVariable) }
