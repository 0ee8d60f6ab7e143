package memory_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

var linkedPool, ownDevices = ports.PoolID{0x71}, ports.PoolID{0x72}

func (d *device) link(project ports.Project, pool ports.PoolID) {
	d.t.Helper()
	if _, _, err := d.keeper.Link(d.t.Context(), project, pool.String(), nil); err != nil {
		d.t.Fatal(err)
	}
}

func (d *device) derive(text string, kind ports.MemoryKind) {
	d.t.Helper()
	if err := d.keeper.Derive(d.t.Context(), func(_ ports.LocalTx, deriver memory.Deriver) error {
		_, _, err := deriver.Save(d.t.Context(), memory.Derived{
			Content: ports.Content{Project: here.Project, Text: text}, Details: ports.Details{Kind: kind, Time: d.Now()},
		})
		return err
	}); err != nil {
		d.t.Fatal(err)
	}
}

func TestWhereLinksSendAMemory(t *testing.T) {
	for name, c := range map[string]struct {
		store     func(*device)
		team, own int
	}{
		"remembered":       {func(d *device) { d.remember("a", ports.Private) }, 1, 1},
		"extracted":        {func(d *device) { d.derive("a", ports.Fix) }, 1, 1},
		"a summary":        {func(d *device) { d.derive("a", ports.Summary) }, 0, 1},
		"imported":         {func(d *device) { d.imports(`{"text": "a"}`, ports.Private, memory.Imported{Imported: 1}) }, 0, 1},
		"for another pool": {func(d *device) { d.remember("a", ports.PoolID{0x73}) }, 0, 1},
		"by a mere reader": {func(d *device) { d.readOnly = true; d.remember("a", ports.Private) }, 0, 0},
		"in another project": {func(d *device) {
			d.imports(`{"text": "a", "project": "b"}`, ports.Private, memory.Imported{Imported: 1})
		}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			ann := newDevice(t, 1)
			ann.link(here.Project, linkedPool)
			ann.link(ports.AllProjects, ownDevices)
			c.store(ann)
			if team, own := len(ann.sent[linkedPool]), len(ann.sent[ownDevices]); team != c.team || own != c.own {
				t.Errorf("the team got %d and the person's devices %d, want %d and %d", team, own, c.team, c.own)
			}
		})
	}
}

func TestATeamDecidesOverAPersonalCopy(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.link(ports.AllProjects, ownDevices)
	old := ann.remember("use npm", linkedPool)
	bob.apply(linkedPool, ann.sent[linkedPool]...)
	bob.remember("use pnpm", linkedPool, old.ID)
	ann.apply(linkedPool, bob.sent[linkedPool]...)
	if state := ann.get("use npm").State; state != ports.Superseded {
		t.Errorf("the old memory is %s", state)
	}
	if found, err := ann.keeper.Unshared(t.Context(), ports.AllProjects, ownDevices.String()); err != nil || len(found) > 0 {
		t.Errorf("a teammate's memory would go to the person's devices: %v, %v", found, err)
	}
}

func TestRebuildCorrectsAState(t *testing.T) {
	ann := newDevice(t, 1)
	damaged := ann.remember("a", ports.Private).Memory
	ann.remember("b", ports.Private)
	want := ann.export()
	damaged.State = ports.Resolved
	if err := ann.store.Update(t.Context(), func(tx ports.LocalTx) error {
		return tx.MemoryWriter().Put(t.Context(), []ports.Memory{damaged})
	}); err != nil {
		t.Fatal(err)
	}
	if corrected, err := ann.keeper.Rebuild(t.Context()); err != nil || corrected != 1 || ann.export() != want {
		t.Errorf("corrected %d, %v, and left %s", corrected, err, ann.export())
	}
}

func TestASaveVetsOnlyItsOwnLink(t *testing.T) {
	ann := newDevice(t, 1)
	for n := range byte(20) {
		ann.link(ports.Project(fmt.Sprint("other", n)), ports.PoolID{1, n})
	}
	ann.link(here.Project, linkedPool)
	ann.vetted = 0
	if ann.remember("a", ports.Private); ann.vetted != 1 {
		t.Errorf("one save looked at %d pools", ann.vetted)
	}
	ann.unreadable = errors.New("disk fault")
	if _, err := ann.keeper.Remember(t.Context(), memory.Note{Project: here.Project, Text: "b"}); !errors.Is(err, ann.unreadable) {
		t.Errorf("a save whose link could not be vetted gives %v", err)
	}
}
