// Package oversight gathers what an operator may see of a relay. Nothing here
// reads a record, and nothing that it returns holds one. Each view asks only the
// databases that own its data, and waits briefly for them.
package oversight

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const (
	// PageSize is the most rows that a list shows at once.
	PageSize = 50
	// shardPatience bounds the wait for a database without which a view is still
	// worth showing.
	shardPatience = 2 * time.Second
)

// Relay is one process's view of the whole relay.
type Relay struct {
	Shards    *route.Shards
	Cluster   job.Cluster
	Histories ports.Histories
	Surveyor  ha.Surveyor
	Schedule  ports.BackupConfig
	Clock     ports.Clock
}

// Page is a part of a list.
type Page[Row, Cursor any] struct {
	Rows []Row
	Next *Cursor // nil at the list's end
}

// pageOf takes rows that were read with a limit of one more than a page.
func pageOf[Row, Cursor any](rows []Row, cursorOf func(Row) Cursor) Page[Row, Cursor] {
	if len(rows) <= PageSize {
		return Page[Row, Cursor]{Rows: rows}
	}
	return Page[Row, Cursor]{rows[:PageSize], new(cursorOf(rows[PageSize-1]))}
}

// inControl runs look on one snapshot, without waiting for a standby.
func inControl[T any](ctx context.Context, r Relay, look func(context.Context, ports.ControlTx) (T, error)) (found T, err error) {
	ctx, cancel := context.WithTimeout(ports.Diagnosing(ctx), route.Patience)
	defer cancel()
	err = r.Shards.Control().View(ctx, func(tx ports.ControlTx) error {
		found, err = look(ctx, tx)
		return err
	})
	return found, err
}

func briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ports.Diagnosing(ctx), shardPatience)
}
