package memory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// A Keeper stores this device's memories.
type Keeper struct {
	store   ports.LocalStore
	sharing ports.Sharing
	self    ports.Self
	clock   ports.Clock
}

// NewKeeper returns a Keeper of store.
func NewKeeper(store ports.LocalStore, sharing ports.Sharing, self ports.Self, clock ports.Clock) *Keeper {
	return &Keeper{store, sharing, self, clock}
}

// A Note is a memory as a person or an agent states it.
type Note struct {
	Project    ports.Project
	Text       string
	Kind       ports.MemoryKind // a fact if empty
	Pool       string           // a name or an ID; private if empty
	Supersedes []ports.MemoryID
	// Files are the paths that it concerns. Those inside Root become relative.
	Files []string
	Root  string // the project's work tree, if it is known
}

// Remembered is what became of a [Note].
type Remembered struct {
	ports.Memory
	// Known is set if the memory was active already.
	Known bool
	// Shared is set if it is new, and a pool gets it.
	Shared bool
	// Unreplaced is set if a pool learns that a memory of its own is superseded,
	// without getting this one.
	Unreplaced bool
}

// Remember makes note an active memory. It is durable when Remember returns.
func (k *Keeper) Remember(ctx context.Context, note Note) (result Remembered, err error) {
	d := draft{
		Content: ports.Content{Project: note.Project, Text: note.Text},
		Details: ports.Details{Time: k.now(), Kind: cmp.Or(note.Kind, ports.Fact), Source: "remember"},
		state:   ports.Active,
	}
	if d.Files, err = parseFiles(ports.Map(note.Files, func(file string) label { return label(file) }), note.Root); err != nil {
		return Remembered{}, ErrInvalid.Wrap(err)
	}
	if err := d.admit(); err != nil {
		return Remembered{}, ErrInvalid.Wrap(err)
	}
	err = k.update(ctx, note.Pool, func(e *editor) error {
		if err := lineage.Note(ctx, e.tx, ports.Workspace{Project: note.Project, Root: note.Root}); err != nil {
			return err
		}
		if err := e.inherit(ctx, &d, func(twin ports.Memory) bool { return twin.State != ports.Active }); err != nil {
			return err
		}
		err := e.edit(ctx, append(d.ids(), note.Supersedes...), func() error {
			result.Known = e.affirm(d) != savedNew
			result.Shared = !result.Known && slices.ContainsFunc(e.destinations(d), func(pool ports.PoolID) bool { return pool != ports.Private })
			for _, id := range note.Supersedes {
				if id == d.id {
					return ErrInvalid.Withf("%s has this very text, and cannot supersede itself", id).WithHint("change the text, or leave out --supersedes")
				}
				if old := e.batch.byID[id]; old == nil || old.State == ports.Forgotten {
					return unknown(id)
				}
				if err := e.supersede(ctx, e.batch.byID[id], e.batch.byID[d.id]); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			result.Memory, result.Unreplaced = e.batch.byID[d.id].Memory, e.unreplaced > 0
		}
		return err
	})
	return result, err
}

func (k *Keeper) now() time.Time { return time.UnixMilli(k.clock.Now().UnixMilli()).UTC() }

// update runs work in one transaction, with an editor that saves to the pool.
func (k *Keeper) update(ctx context.Context, pool string, work func(*editor) error) error {
	author, err := k.self()
	if err != nil {
		return err
	}
	return k.store.Update(ctx, func(tx ports.LocalTx) error { return k.editIn(ctx, tx, author, pool, work) })
}

func (k *Keeper) editIn(ctx context.Context, tx ports.LocalTx, author ports.PublicKey, pool string, work func(*editor) error) (err error) {
	e := &editor{tx: tx, sharing: k.sharing, author: author, now: k.now(), writable: map[ports.PoolID]bool{}}
	if pool != "" {
		if e.pool, err = k.sharing.WritablePool(ctx, tx, pool); err != nil {
			return err
		}
	}
	if e.changes, err = lineage.Read(ctx, tx); err != nil {
		return err
	}
	if e.index, err = recall.NewIndexer(ctx, tx); err != nil {
		return err
	}
	if err := work(e); err != nil {
		return err
	}
	return e.index.Flush(ctx)
}
