package memory

import (
	"context"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// Rebuild derives the search index and each memory's state anew, and counts the
// memories whose state or details were wrong.
func (k *Keeper) Rebuild(ctx context.Context) (corrected int, err error) {
	err = k.store.Update(ctx, func(tx ports.LocalTx) error {
		// An index of no version is rebuilt by the first that opens it.
		if err := tx.IndexWriter().Reset(ctx, -1); err != nil {
			return err
		}
		index, err := recall.NewIndexer(ctx, tx)
		if err != nil {
			return err
		}
		err = eachBatch(ctx, tx, ports.AllProjects, func(b *batch) error {
			err := b.write(ctx, tx, index)
			for _, h := range b.histories {
				if h.Memory != *h.stored {
					corrected++
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		return index.Flush(ctx)
	})
	return corrected, err
}
