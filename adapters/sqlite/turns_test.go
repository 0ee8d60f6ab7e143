package sqlite

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// The two handles stand for two processes, such as a first sync and a `remember`.
func TestLongWritesLeaveOthersATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const length = 300 * time.Millisecond
		path := filepath.Join(t.TempDir(), "tarn.db")
		steady, other := openFile(t, path, true), openFile(t, path, true)
		createTable(t, steady)
		writing, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			for writing.Err() == nil {
				_ = steady.write(writing, func(*conn) error { time.Sleep(length); return nil })
			}
		}()
		for range 20 {
			time.Sleep(length / 3)
			began := time.Now()
			if err := other.write(t.Context(), func(*conn) error { return nil }); err != nil || time.Since(began) > length {
				t.Fatalf("the other writer waited %s, and got %v", time.Since(began), err)
			}
		}
	})
}
