package memory

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// Applier implements [ports.Applier].
type Applier struct{}

// An arrival is a delivery that decoded.
type arrival struct {
	Operation
	name   ports.OperationID
	memory ports.MemoryID // of a create
}

// Apply implements [ports.Applier].
func (Applier) Apply(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, deliveries []ports.Delivery) ([]ports.Outcome, error) {
	return apply(ctx, tx, pool, deliveries, func(*batch) error { return nil })
}

// apply calls after once the batch is written.
func apply(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, deliveries []ports.Delivery, after func(*batch) error) ([]ports.Outcome, error) {
	outcomes := make([]ports.Outcome, len(deliveries))
	arrivals := make([]arrival, 0, len(deliveries))
	receipts := make([]ports.Receipt, 0, len(deliveries))
	for i, delivery := range deliveries {
		operation, err := Decode(delivery.Operation)
		switch {
		case errors.Is(err, ErrLaterOperation):
			outcomes[i] = ports.Postponed
		case err != nil || pool == ports.Private:
			outcomes[i] = ports.Undecodable
		default:
			operation.Author = delivery.Author
			operation.signedAs(delivery.ByOwner)
			name := NameOf(delivery.Author, delivery.Operation)
			arrivals = append(arrivals, arrival{Operation: operation, name: name})
			receipts = append(receipts, ports.Receipt{Record: delivery.Record, Operation: name})
		}
	}
	if len(arrivals) == 0 {
		return outcomes, nil
	}
	index, err := recall.NewIndexer(ctx, tx)
	if err != nil {
		return nil, err
	}
	b, err := newBatch(ctx, tx)
	if err != nil {
		return nil, err
	}
	if err := b.receive(ctx, pool, arrivals); err != nil {
		return nil, err
	}
	if err := b.write(ctx, tx, index); err != nil {
		return nil, err
	}
	if err := index.Flush(ctx); err != nil {
		return nil, err
	}
	if err := tx.MemoryWriter().AddReceipts(ctx, pool, receipts); err != nil {
		return nil, err
	}
	return outcomes, after(b)
}

func (b *batch) receive(ctx context.Context, pool ports.PoolID, arrivals []arrival) error {
	var created []ports.MemoryID
	var targets []ports.OperationID
	for i := range arrivals {
		if a := &arrivals[i]; a.Effect == Create {
			a.memory = IDOf(a.Content)
			created = append(created, a.memory)
		} else {
			targets = append(targets, a.Targets.List()...)
		}
	}
	if err := b.load(ctx, created); err != nil {
		return err
	}
	if err := b.loadCopies(ctx, targets); err != nil {
		return err
	}
	for i := range arrivals {
		if a := &arrivals[i]; a.Effect == Create {
			b.addCopy(pool, a.name, a.memory, &a.Operation)
		}
	}
	for i := range arrivals {
		if a := &arrivals[i]; a.Effect != Create {
			b.addMarks(pool, a.name, &a.Operation)
		}
	}
	return b.loadMarks(ctx, b.newCopies) // those that came before their target
}
