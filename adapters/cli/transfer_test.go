package cli

import (
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestOnlyTheConfiguredDatabaseIsTakenForIt(t *testing.T) {
	configured := ports.DatabaseConfig{URL: ports.NewDatabaseURL("postgres://alice:secret@db1/shared?sslmode=require")}
	for to, want := range map[string]bool{
		"postgres://alice@db1/shared":                 false,
		"postgresql://alice@db1/shared?sslmode=allow": false,
		"postgres://bob@db1/shared":                   true, // whose own schema comes first
		"postgres://alice@db1/shared?user=bob":        true,
		"postgres://alice@db1/shared?service=new":     true,
		"postgres://alice@db1/shared?search_path=new": true,
		"postgres://alice@db1/other":                  true,
		"postgres://alice@db2/shared":                 true,
		"sqlite:///shared":                            true,
	} {
		if got, err := (copyTarget{To: ports.NewDatabaseURL(to), Batch: 1}).elsewhere(configured); err != nil || got != want {
			t.Errorf("%s is elsewhere: %v, %v", to, got, err)
		}
	}
}
