package postgres

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Memories() ports.MemoryReader { return memories(tx) }

type memories localTx

func (m memories) CountActive(ctx context.Context) (int64, error) {
	count, err := m.q.MemoryCountActive(ctx)
	return count, m.db.translate(err)
}
