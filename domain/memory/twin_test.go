package memory_test

import (
	"testing"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

// early is [here] before it had a remote.
var early = ports.Workspace{Project: "shop", Root: here.Root}

func (d *device) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *device) rememberIn(where ports.Workspace, text string, supersedes ...ports.MemoryID) ports.MemoryID {
	d.t.Helper()
	saved, err := d.keeper.Remember(d.t.Context(), memory.Note{Project: where.Project, Root: where.Root, Text: text, Supersedes: supersedes})
	d.must(err)
	return saved.ID
}

func (d *device) getsRemote() {
	d.t.Helper()
	d.must(lineage.NewTracker(d.store).Follow(d.t.Context(), here))
}

func (d *device) shares(id ports.MemoryID, pool ports.PoolID, want int) {
	d.t.Helper()
	if shared, err := d.keeper.Share(d.t.Context(), pool.String(), []ports.MemoryID{id}); err != nil || shared != want {
		d.t.Errorf("shared %d, %v; want %d", shared, err, want)
	}
}

func TestSharingByTheEarlierIDAgainGivesThePresentMemory(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	id := ann.rememberIn(early, secret)
	ann.getsRemote()
	ann.shares(id, team, 1)
	ann.shares(id, team, 0)
	ann.shares(id, guild, 1)
	bob.apply(guild, ann.sent[guild]...)
	bob.expect(secret, ports.Active)
}

func TestSharingLeavesAMemoryWithAFolderThatStillHasItsName(t *testing.T) {
	ann := newDevice(t, 1)
	ann.rememberIn(early, "Staging runs in Dublin")
	ann.getsRemote()
	id := ann.rememberIn(ports.Workspace{Project: early.Project, Root: "/home/ann/rival/shop"}, secret)
	ann.shares(id, team, 1)
	if found, err := ann.reader.Get(t.Context(), []ports.MemoryID{id}); err != nil || found[0].State != ports.Active {
		t.Errorf("the other folder's memory is %+v, %v", found, err)
	}
}

func TestAnOwnersForgetReachesTheEarlierName(t *testing.T) {
	laptop, desktop, boss := newDevice(t, 1), newDevice(t, 2), newDevice(t, owner[0])
	laptop.link(ports.AllProjects, ownDevices)
	desktop.link(ports.AllProjects, ownDevices)
	id := laptop.rememberIn(early, secret)
	laptop.getsRemote()
	laptop.shares(id, team, 1)
	boss.apply(team, laptop.sent[team]...)
	boss.forgets(secret)
	laptop.apply(team, boss.sent[team]...)
	desktop.apply(ownDevices, laptop.sent[ownDevices]...)
	laptop.wantWords("unter", false)
	desktop.wantWords("unter", false)
}

func TestAnOwnersForgetLeavesWhatAnotherTeamHasUnderTheEarlierName(t *testing.T) {
	ann, boss := newDevice(t, 1), newDevice(t, owner[0])
	id := ann.rememberIn(early, secret)
	ann.shares(id, guild, 1)
	ann.getsRemote()
	ann.shares(id, team, 1)
	boss.apply(team, ann.sent[team]...)
	boss.forgets(secret)
	ann.apply(team, boss.sent[team]...)
	if sent := len(ann.sent[guild]); sent != 1 {
		t.Errorf("the other team got %d operations", sent)
	}
}

func TestALineThatSupersedesIsNotStoredAgainUnderTheNewName(t *testing.T) {
	const lines = `{"id": "1", "text": "The merger is off"}
{"text": "` + secret + `", "supersedes": "1"}`
	ann := newDevice(t, 1)
	id := ann.rememberIn(early, secret, ann.rememberIn(early, "The merger is off"))
	ann.getsRemote()
	ann.imports(lines, ports.Private, memory.Imported{Skipped: 2})
	_, err := ann.keeper.Forget(t.Context(), []ports.MemoryID{id})
	ann.must(err)
	ann.imports(lines, ports.Private, memory.Imported{Skipped: 2})
	ann.wantWords("unter", false)
}

func TestAnExportedMemoryStillReplacesItsTwin(t *testing.T) {
	laptop, desktop := newDevice(t, 1), newDevice(t, 2)
	id := laptop.rememberIn(early, secret)
	desktop.rememberIn(early, secret)
	laptop.getsRemote()
	desktop.getsRemote()
	laptop.shares(id, team, 1)
	desktop.imports(laptop.export(), ports.Private, memory.Imported{Imported: 1, Skipped: 1})
	desktop.expect(secret, ports.Active)
}

func TestWhatExtractionFindsToHoldAgainFollowsThePresentLink(t *testing.T) {
	const always, never = "Always use pnpm", "Never use pnpm"
	ann := newDevice(t, 1)
	latest := ann.rememberIn(early, never, ann.rememberIn(early, always))
	ann.link(early.Project, guild)
	ann.getsRemote()
	ann.link(here.Project, team)
	ann.must(ann.keeper.Derive(t.Context(), func(_ ports.LocalTx, deriver memory.Deriver) error {
		_, _, err := deriver.Save(t.Context(), memory.Derived{
			Content: ports.Content{Project: here.Project, Text: always}, Details: ports.Details{Kind: ports.Preference, Time: ann.Now()},
			Supersedes: []ports.MemoryID{latest},
		})
		return err
	}))
	if present, former := len(ann.sent[team]), len(ann.sent[guild]); present != 1 || former != 0 {
		t.Errorf("the linked team got %d operations, and that of the earlier name %d", present, former)
	}
}
