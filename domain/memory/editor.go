package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// An editor makes this device's operations in one transaction. It applies each
// at once, and queues those that belong to a pool.
type editor struct {
	tx      ports.LocalTx
	sharing ports.Sharing
	index   *recall.Indexer
	author  ports.PublicKey
	now     time.Time
	changes lineage.Changes
	// pool is where new memories go: a pool, or [ports.Private].
	pool ports.PoolID
	// importing ignores the links of projects: a file may hold anyone's memories.
	importing bool

	batch    *batch
	outgoing map[ports.PoolID][][]byte
	writable map[ports.PoolID]bool
	// follows reports whether a link leads to a pool that this device may write to.
	// If it cannot tell, the edit fails.
	follows func(link ports.PoolID) bool
	// unreplaced counts the memories that a pool saw superseded by one that it
	// does not hold.
	unreplaced int
}

// A draft is a memory that someone asks to store.
type draft struct {
	ports.Content
	ports.Details
	id    ports.MemoryID
	state ports.MemoryState
	// twin is the same text under an earlier name of the project, which it replaces.
	twin ports.MemoryID
}

func (h *history) draft() draft {
	return draft{Content: h.Content, Details: h.Details, id: h.ID, state: h.State}
}

// saving is what became of a draft.
type saving int

const (
	savedNew saving = iota
	savedShared
	savedBefore
)

// edit loads memories, lets change make operations on them, and writes all.
func (e *editor) edit(ctx context.Context, ids []ports.MemoryID, change func() error) (err error) {
	if e.batch, err = newBatch(ctx, e.tx); err != nil {
		return err
	}
	e.outgoing = map[ports.PoolID][][]byte{}
	var unvetted error
	e.follows = func(link ports.PoolID) bool {
		if link == ports.Private {
			return false
		}
		writable, err := e.mayWrite(ctx, link)
		unvetted = cmp.Or(unvetted, err)
		return writable
	}
	if err := e.batch.load(ctx, ids); err != nil {
		return err
	}
	if err := change(); err != nil || unvetted != nil {
		return cmp.Or(unvetted, err)
	}
	for pool, operations := range e.outgoing {
		if err := e.sharing.Queue(ctx, e.tx, pool, operations); err != nil {
			return err
		}
	}
	return e.batch.write(ctx, e.tx, e.index)
}

// save stores d if its memory is new, and otherwise sees that the pool holds
// the memory as it is. What was forgotten stays so.
func (e *editor) save(d draft) saving {
	h := e.batch.byID[d.id]
	if h == nil {
		e.create(d)
		return savedNew
	}
	if e.pool == ports.Private || h.State == ports.Forgotten || len(h.copiesIn(e.pool)) > 0 {
		return savedBefore
	}
	h.settle()
	stored := h.draft()
	stored.twin = d.twin
	e.create(stored)
	return savedShared
}

// affirm is save for a memory that is said to hold now, whatever became of it
// before.
func (e *editor) affirm(d draft) saving {
	h := e.batch.byID[d.id]
	if h != nil && (h.State != ports.Active || e.pool != ports.Private && len(h.copiesIn(e.pool)) > 0 && !h.isActiveIn(e.pool)) {
		e.create(d)
		return savedNew
	}
	return e.save(d)
}

// create adds a copy in each of its destinations.
func (e *editor) create(d draft) {
	for _, pool := range e.destinations(d) {
		e.createIn(pool, d)
	}
	e.retireTwin(d)
}

func (e *editor) createIn(pool ports.PoolID, d draft) {
	o := Operation{Effect: Create, Content: d.Content, Details: d.Details}
	if pool != ports.Private {
		o.Files = portable(o.Files)
	}
	name := e.issue(pool, &o)
	h := e.batch.addCopy(pool, name, d.id, &o)
	switch d.state {
	case ports.Resolved:
		e.mark(pool, Operation{Effect: Resolve}, []ports.OperationID{name})
	case ports.Superseded:
		e.mark(pool, Operation{Effect: Supersede}, []ports.OperationID{name})
	case ports.Active, ports.Forgotten:
	}
	if pool != ports.Private {
		e.mark(ports.Private, Operation{Effect: handOver}, idsOf(h.copiesIn(ports.Private)))
	}
}

// supersede marks every copy of old, and tells each pool that holds one and
// that this device may write to. It repeats nothing that is on record.
func (e *editor) supersede(ctx context.Context, old, successor *history) error {
	// unmarked lists the copies that lack a mark in pool, with this successor
	// if one can be named there.
	unmarked := func(copies []ports.Copy, pool ports.PoolID, named bool) []ports.OperationID {
		return idsOf(slices.DeleteFunc(copies, func(c ports.Copy) bool {
			return old.hasMark(c, func(mark ports.Mark) bool {
				return mark.Effect == Supersede && (pool == ports.Private || mark.Pool == pool) &&
					(!named || e.batch.byCopy[mark.Successor] == successor)
			})
		}))
	}
	for _, pool := range old.pools() {
		if writable, err := e.mayWrite(ctx, pool); err != nil {
			return err
		} else if !writable {
			continue
		}
		o, there := Operation{Effect: Supersede}, successor.copiesIn(pool)
		targets := unmarked(old.copiesIn(pool), pool, len(there) > 0)
		if len(there) > 0 {
			o.Successor = there[0].ID
		} else if len(targets) > 0 {
			e.unreplaced++
		}
		e.mark(pool, o, targets)
	}
	e.mark(ports.Private, Operation{Effect: Supersede, Successor: successor.copies[0].ID}, unmarked(slices.Clone(old.copies), ports.Private, true))
	return nil
}

func (e *editor) mayWrite(ctx context.Context, pool ports.PoolID) (bool, error) {
	if writable, known := e.writable[pool]; known {
		return writable, nil
	}
	_, err := e.sharing.WritablePool(ctx, e.tx, pool.String())
	if err != nil {
		if kind := ports.Classify(err).Kind; kind != ports.Denied && kind != ports.NotFound {
			return false, err
		}
	}
	e.writable[pool] = err == nil
	return err == nil, nil
}

func (e *editor) mark(pool ports.PoolID, o Operation, targets []ports.OperationID) {
	o.Time = e.now
	for some := range slices.Chunk(targets, maxNamed) {
		o.Targets = ports.JoinOperationIDs(some)
		e.batch.addMarks(pool, e.issue(pool, &o), &o)
	}
}

// issue makes o this device's, and returns its ID.
func (e *editor) issue(pool ports.PoolID, o *Operation) ports.OperationID {
	o.Author = e.author
	_, _ = rand.Read(o.Salt[:]) // never fails
	encoded := o.Encode()
	if pool != ports.Private {
		e.outgoing[pool] = append(e.outgoing[pool], encoded)
	}
	return NameOf(e.author, encoded)
}
