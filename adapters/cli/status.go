package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type statusCommand struct{}

type statusJSON struct {
	Device   ports.DeviceID `json:"device"`
	Name     string         `json:"name"`
	Database struct {
		Driver ports.Dialect      `json:"driver"`
		URL    ports.DatabaseURL  `json:"url"`
		Status failover.Condition `json:"status"`
	} `json:"database"`
	Memories int64       `json:"memories"`
	Hooks    []hooksJSON `json:"hooks"`
	Capture  struct {
		Transcripts int64 `json:"transcripts"`
		Skipped     int64 `json:"skipped"`
		Conflicts   int64 `json:"conflicts"`
	} `json:"capture"`
	Pools    []poolJSON      `json:"pools"`
	Links    []linkJSON      `json:"links"`
	Syncing  bool            `json:"syncing"`
	Problems []statusProblem `json:"problems"`
	// Reminders are no faults: all works without them.
	Reminders []statusProblem `json:"reminders,omitempty"`
}

type linkJSON struct {
	Project ports.Project `json:"project"`
	Pool    ports.PoolID  `json:"pool"`
}

type statusProblem struct {
	problem
	Pool  ports.PoolID `json:"pool,omitzero"`
	where string
}

func statusProblemOf(found checkup.Finding) statusProblem {
	return statusProblem{problemOf(found.Problem), found.Pool, found.Where}
}

func (statusCommand) Run(ctx Diagnosis, terminal *Terminal, examiner checkup.Examiner) error {
	report, err := examiner.Examine(ctx)
	if err != nil {
		return err
	}
	shown := statusJSON{
		Device: report.Device.DeviceID(), Name: report.DeviceName, Memories: report.Memories, Syncing: report.Syncing,
		Pools:     ports.Map(report.Pools, poolOf),
		Links:     ports.Map(report.Links, func(link ports.Link) linkJSON { return linkJSON(link) }),
		Hooks:     ports.Map(report.Hooks, func(h checkup.Hooks) hooksJSON { return hooksJSON{h.Client, h.State, h.Fired, h.Title} }),
		Problems:  ports.Map(report.Problems, statusProblemOf),
		Reminders: ports.Map(report.Reminders, statusProblemOf),
	}
	shown.Database.Driver, shown.Database.URL, shown.Database.Status = examiner.Database.Dialect(), examiner.Config.Database.Local.URL, report.Condition
	shown.Capture.Transcripts, shown.Capture.Skipped, shown.Capture.Conflicts = report.Capture.Sources, report.Capture.Skipped, report.Capture.Conflicts
	return terminal.print(shown, func(p *page) { describeStatus(p, shown, report.Pools) })
}

func describeStatus(p *page, status statusJSON, pools []replica.Summary) {
	p.row("Device", status.Name+" ("+string(status.Device)+")")
	p.row("Database", string(status.Database.Driver)+", "+status.Database.URL.String())
	p.row("Memories", status.Memories)
	if read := status.Capture; read.Transcripts > 0 {
		p.row("Transcripts", fmt.Sprintf("%d (unknown lines: %d, conflicts: %d)", read.Transcripts, read.Skipped, read.Conflicts))
	}
	for _, hooks := range status.Hooks {
		hooks.describe(p)
	}
	for _, link := range status.Links {
		if i := slices.IndexFunc(pools, func(pool replica.Summary) bool { return pool.Pool == link.Pool }); i >= 0 {
			p.row("Linked", string(cmp.Or(link.Project, "every project"))+" to "+pools[i].Handle)
		}
	}
	if len(pools) > 0 && status.Syncing {
		p.row("Sync", "running in the background")
	}
	if len(pools) > 0 {
		p.linef("")
		p.row("POOL", "ROLE", "MEMBERS", "OUTBOX", "QUARANTINE", "LAST SYNC")
	}
	for _, pool := range pools {
		synced := "never"
		if !pool.SyncedAt.IsZero() {
			synced = fmt.Sprintf("%s (%s ago)", pool.SyncedAt.Local().Format(time.DateTime), lagOf(pool))
		}
		p.row(pool.Handle, standing(pool), pool.Members, pool.Outbox, pool.Quarantined, synced)
	}
	for _, reminder := range status.Reminders {
		p.linef("\nReminder for %s: %s; %s", reminder.where, reminder.Message, reminder.Hint)
	}
	for _, found := range status.Problems {
		p.linef("\nProblem with %s: %s [%s]", found.where, found.Message, found.Code)
		if found.Hint != "" {
			p.linef("  Remedy: %s", found.Hint)
		}
	}
	switch {
	case len(status.Problems) > 0, status.Syncing && len(pools) > 0:
	case slices.ContainsFunc(pools, func(pool replica.Summary) bool { return pool.Outbox > 0 || pool.State != ports.ReplicaActive }):
		p.next("Finish what is waiting:", "tarn sync")
	case status.Memories == 0:
		if len(status.Hooks) == 0 {
			p.next("Connect Claude Code or Codex:", "tarn setup")
		}
		p.next("Store a first memory:", `tarn remember "TEXT"`)
	case len(pools) == 0:
		p.next("Share memories with a team:", createExample)
	default:
		p.next("Fetch what is new:", "tarn sync")
	}
}
