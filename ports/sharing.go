package ports

import "context"

// These two interfaces are all that memories and pools know of each other. An
// operation is the plaintext of one record.

// Sharing is what memories need from pools.
type Sharing interface {
	// WritablePool finds the pool that a name or ID stands for, if this device
	// may write to it.
	WritablePool(ctx context.Context, view LocalView, nameOrID string) (PoolID, error)
	// Queue puts operations in the pool's outbox, as part of tx.
	Queue(ctx context.Context, tx LocalTx, pool PoolID, operations [][]byte) error
	// Withdraw puts substitute in the place of each unwanted operation that is
	// still in the pool's outbox.
	Withdraw(ctx context.Context, tx LocalTx, pool PoolID, unwanted func(operation []byte) bool, substitute []byte) error
	// Pool finds the pool that a name or ID stands for, and this device's role.
	Pool(ctx context.Context, view LocalView, nameOrID string) (PoolID, MemberRole, error)
	// DeviceNames returns the name of each device of this device's pools.
	DeviceNames(ctx context.Context, view LocalView) (map[PublicKey]string, error)
}

// Delivery is an operation whose envelope was verified and opened.
type Delivery struct {
	Record    RecordID
	Author    PublicKey
	Operation []byte
	// ByOwner is set if the author may forget what others wrote.
	ByOwner bool
}

// Outcome is what became of a [Delivery].
type Outcome int

// The outcomes of a delivery.
const (
	Applied     Outcome = iota // now, or before
	Postponed                  // of a type that a later version knows
	Undecodable                // to be quarantined
)

// An Applier is what pools need from memories.
type Applier interface {
	// Forgets returns the operations that an operation forgets, if any.
	Forgets(operation []byte) []OperationID
	// Apply takes in a pool's operations, this device's own included, as part of
	// tx, and returns an outcome for each. Applying one twice changes nothing.
	Apply(ctx context.Context, tx LocalTx, pool PoolID, deliveries []Delivery) ([]Outcome, error)
	// Retract undoes the operations of records that no longer count, unless
	// another record carried them too. They may be applied again later.
	Retract(ctx context.Context, tx LocalTx, pool PoolID, records []RecordID) error
}

// Self returns this device's public key, which it makes on first use.
type Self func() (PublicKey, error)
