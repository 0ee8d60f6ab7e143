package job

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/ports"
)

// Why an operator cannot act on a job.
var (
	ErrUnknown = ports.NewError(ports.NotFound, "job_unknown", "", "`tarn job list` shows the jobs")
	errKind    = ports.NewError(ports.Conflict, "job_kind_unknown", "", "use the version of tarn that made the job")
)

// NodeStatus is a node, and whether it holds its lease now.
type NodeStatus struct {
	ports.Node
	Alive bool
}

// State is what a job is doing.
type State string

// The states of a job.
const (
	Scheduled State = "scheduled" // its time has not come
	Queued    State = "queued"    // for any relay to take
	Running   State = "running"
	Waiting   State = "waiting" // for the node that it is pinned to
)

// Status is a job and its state.
type Status struct {
	ports.Job
	State State
}

// Inspect returns all nodes and jobs, and changes nothing.
func (c Cluster) Inspect(ctx context.Context) (nodes []NodeStatus, jobs []Status, err error) {
	err = c.Control.View(ctx, func(tx ports.ControlTx) error {
		if nodes, err = Nodes(ctx, tx); err != nil {
			return err
		}
		all, err := tx.Jobs.List(ctx)
		jobs = c.Describe(all, nodes)
		return err
	})
	return nodes, jobs, err
}

// Nodes returns all nodes, by name.
func Nodes(ctx context.Context, tx ports.ControlTx) (nodes []NodeStatus, _ error) {
	rows, err := tx.Nodes.List(ctx)
	for _, node := range rows {
		alive, err := tx.Nodes.Alive(ctx, node.Name)
		if err != nil {
			return nil, err
		}
		node.Leader = node.Leader && alive
		nodes = append(nodes, NodeStatus{node, alive})
	}
	return nodes, err
}

// Describe says what each job is doing among these nodes.
func (c Cluster) Describe(jobs []ports.Job, nodes []NodeStatus) []Status {
	alive := map[ports.NodeName]bool{}
	for _, node := range nodes {
		alive[node.Name] = node.Alive
	}
	return ports.Map(jobs, func(job ports.Job) Status { return Status{job, c.stateOf(job, alive[job.Node])} })
}

func (c Cluster) stateOf(job ports.Job, ownerLives bool) State {
	switch {
	case job.RunAt.After(c.Clock.Now()):
		return Scheduled
	case ownerLives:
		return Running
	case job.Pinned:
		return Waiting
	}
	return Queued
}

// Retry makes a job due now.
func (c Cluster) Retry(ctx context.Context, id ports.JobID) error {
	return c.Control.Update(ctx, func(tx ports.ControlTx) error {
		job, err := get(ctx, tx, id)
		if err != nil {
			return err
		}
		job.RunAt, job.Failures = c.Clock.Now(), 0
		return tx.Jobs.Put(ctx, job)
	})
}

// Drop gives a job up, unless its handler refuses.
func (c Cluster) Drop(ctx context.Context, handlers Handlers, id ports.JobID) error {
	var job ports.Job
	err := c.Control.View(ctx, func(tx ports.ControlTx) (err error) {
		job, err = get(ctx, tx, id)
		return err
	})
	if err != nil {
		return err
	}
	handler, known := handlers[id.Kind()]
	if !known {
		return errKind.Withf("this version does not know jobs of the kind %q", id.Kind())
	}
	if err := handler.abandon(ctx, job); err != nil {
		return err
	}
	return c.Control.Update(ctx, func(tx ports.ControlTx) error { return tx.Jobs.Delete(ctx, id) })
}

func get(ctx context.Context, tx ports.ControlTx, id ports.JobID) (ports.Job, error) {
	job, err := tx.Jobs.Get(ctx, id)
	if errors.Is(err, ports.ErrNoRow) {
		return job, ErrUnknown.Withf("there is no job %q", id)
	}
	return job, err
}
