package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

type clusterCommand struct {
	Status clusterStatusCommand `cmd:"" help:"List the nodes, say which are alive and which leads, and show the latest backup."`
}

type nodeView struct {
	Name     ports.NodeName `json:"name"`
	Alive    bool           `json:"alive"`
	Leader   bool           `json:"leader"`
	Kind     string         `json:"kind"`
	JoinedAt time.Time      `json:"joined_at"`
	DiedAt   time.Time      `json:"died_at,omitzero"`
	Jobs     int            `json:"jobs"`
}

type clusterStatusCommand struct{}

func (clusterStatusCommand) Run(ctx Diagnosis, terminal *Terminal, config ports.Config, cluster job.Cluster) error {
	nodes, jobs, err := cluster.Inspect(ctx)
	if err != nil {
		return err
	}
	backups, err := transfer.StandingOf(ctx, cluster.Control, config.Relay.Backup, cluster.Clock.Now())
	if err != nil {
		return err
	}
	owned := map[ports.NodeName]int{}
	for _, job := range jobs {
		owned[job.Node]++
	}
	views := ports.Map(nodes, func(n job.NodeStatus) nodeView {
		return nodeView{n.Name, n.Alive, n.Leader, either(n.Relay, "relay", "command"), n.JoinedAt, n.DiedAt, owned[n.Name]}
	})
	shown := struct {
		Nodes  []nodeView     `json:"nodes"`
		Backup backupStanding `json:"backup"`
	}{views, viewStanding(backups)}
	return terminal.print(shown, func(p *page) {
		if len(views) == 0 {
			p.linef("No relay process is running.")
			shown.Backup.write(p)
			p.next("To start one:", "tarn serve remote")
			return
		}
		p.row("NAME", "KIND", "STATE", "JOINED", "JOBS")
		for _, n := range views {
			p.row(n.Name, n.Kind, either(n.Leader, "leader", either(n.Alive, "alive", "dead")), n.JoinedAt.Local().Format(time.DateTime), n.Jobs)
		}
		p.linef("")
		shown.Backup.write(p)
	})
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

type jobCommand struct {
	List  jobListCommand  `cmd:"" help:"List the jobs that are not done."`
	Retry jobRetryCommand `cmd:"" help:"Make a job due now."`
	Drop  jobDropCommand  `cmd:"" help:"Give a job up. A move is cancelled."`
}

type jobView struct {
	ID        ports.JobID    `json:"id"`
	Kind      ports.JobKind  `json:"kind"`
	State     job.State      `json:"state"`
	Node      ports.NodeName `json:"node,omitempty"`
	Pinned    bool           `json:"pinned"`
	RunAt     time.Time      `json:"run_at"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
	Failures  int64          `json:"failures"`
	Error     string         `json:"error,omitempty"`
}

type jobListCommand struct{}

func (jobListCommand) Run(ctx Diagnosis, terminal *Terminal, cluster job.Cluster) error {
	_, jobs, err := cluster.Inspect(ctx)
	if err != nil {
		return err
	}
	views := ports.Map(jobs, func(j job.Status) jobView {
		return jobView{j.ID, j.ID.Kind(), j.State, j.Node, j.Pinned, j.RunAt, j.ExpiresAt, j.Failures, j.Error}
	})
	return terminal.print(map[string][]jobView{"jobs": views}, func(p *page) {
		if len(views) == 0 {
			p.linef("There are no jobs.")
			return
		}
		p.row("ID", "STATE", "NODE", "DUE", "FAILURES", "LAST ERROR")
		for _, j := range views {
			p.row(j.ID, j.State, cmp.Or(string(j.Node), "-")+either(j.Pinned, " (pinned)", ""), j.RunAt.Local().Format(time.DateTime), j.Failures, cmp.Or(j.Error, "-"))
		}
	})
}

type jobArgument struct {
	ID ports.JobID `arg:"" help:"The ID that tarn job list shows."`
}

type jobRetryCommand struct{ jobArgument }

func (c *jobRetryCommand) Run(ctx context.Context, terminal *Terminal, cluster job.Cluster) error {
	if err := cluster.Retry(ctx, c.ID); err != nil {
		return err
	}
	return terminal.print(map[string]ports.JobID{"id": c.ID}, func(p *page) { p.linef("%s is due, and a running relay will take it.", c.ID) })
}

type jobDropCommand struct{ jobArgument }

func (c *jobDropCommand) Run(ctx context.Context, terminal *Terminal, cluster job.Cluster, handlers job.Handlers) error {
	if err := cluster.Drop(ctx, handlers, c.ID); err != nil {
		return err
	}
	return terminal.print(map[string]ports.JobID{"id": c.ID}, func(p *page) { p.linef("Dropped %s.", c.ID) })
}
