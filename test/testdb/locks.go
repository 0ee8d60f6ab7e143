package testdb

import (
	"context"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// AwaitLockWait returns once a session of a PostgreSQL database waits for a lock.
func AwaitLockWait(t testing.TB, address ports.DatabaseURL) error {
	t.Helper()
	const anyWaits = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for db := Raw(t, address); ; time.Sleep(time.Millisecond) {
		var waits bool
		if err := db.QueryRowContext(ctx, anyWaits).Scan(&waits); waits || err != nil {
			return err
		}
	}
}
