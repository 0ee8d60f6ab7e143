// Package external says which of the tests that need outside programs may run.
// Each folder below holds one program's tests, and a script named install.
package external

import (
	"os"
	"testing"
)

const tierVariable = "TARN_TEST_TIER" // set by ./test/run

// Enabled reports whether the outside programs were asked for.
func Enabled() bool { return os.Getenv(tierVariable) != "" }

// System skips a test in a plain run.
func System(t *testing.T) {
	t.Helper()
	if !Enabled() {
		t.Skip("needs outside programs: ./test/run system")
	}
}

// Campaign skips a slow test, except in the campaign.
func Campaign(t *testing.T) {
	t.Helper()
	if os.Getenv(tierVariable) != "campaign" {
		t.Skip("is slow, and needs outside programs: ./test/run campaign")
	}
}
