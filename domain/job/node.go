// Package job runs a relay's background work at least once, on whichever of its
// processes is alive.
package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	tick         = time.Second
	longestRetry = 5 * time.Second
	// settleWithin bounds the writes that must outlast an interrupted caller.
	settleWithin = 5 * time.Second
)

// Why a node cannot work.
var (
	ErrNameTaken = ports.NewError(ports.Busy, "node_name_taken", "", "give each relay process its own --name")
	ErrLeaseLost = ports.NewError(ports.Unavailable, "node_disconnected", "this process lost its connection to the control database", "a relay will take over its jobs; see `tarn job list`")
)

// RetryAfter is the failure of a job that is too costly to repeat within seconds.
type RetryAfter struct {
	Failure error
	Wait    time.Duration
}

func (r RetryAfter) Error() string { return r.Failure.Error() }

func (r RetryAfter) Unwrap() error { return r.Failure }

// Cluster is the nodes and jobs of one relay.
type Cluster struct {
	Control ports.ControlStore
	Clock   ports.Clock
	// Timeout bounds how long a silent connection keeps its node alive.
	Timeout time.Duration
}

// Node is this process, for as long as it holds its lease.
type Node struct {
	Cluster
	Name ports.NodeName

	alive context.Context //nolint:containedctx // it ends with the lease
	stop  context.CancelCauseFunc
	ended chan struct{}
}

// Join takes a name's lease, and keeps it until [Node.Leave] or until it is lost.
func (c Cluster) Join(ctx context.Context, name ports.NodeName, relay bool) (*Node, error) {
	lease, err := c.Control.Hold(ctx, name, c.Timeout)
	if errors.Is(err, ports.ErrBusy) {
		return nil, ErrNameTaken.Withf("another process is running as node %s", name)
	} else if err != nil {
		return nil, err
	}
	if err := c.Control.Update(ctx, func(tx ports.ControlTx) error { return c.enter(ctx, tx, name, relay) }); err != nil {
		return nil, errors.Join(err, lease.Close())
	}
	n := &Node{Cluster: c, Name: name, ended: make(chan struct{})}
	n.alive, n.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go n.beat(lease)
	return n, nil
}

func (c Cluster) enter(ctx context.Context, tx ports.ControlTx, name ports.NodeName, relay bool) error {
	term, err := tx.Nodes.Term(ctx)
	if err != nil {
		return err
	}
	nodes, err := tx.Nodes.List(ctx)
	if err != nil {
		return err
	}
	leader := slices.ContainsFunc(nodes, func(n ports.Node) bool { return n.Name == name && n.Leader })
	return tx.Nodes.Put(ctx, ports.Node{Name: name, Relay: relay, Leader: leader, Term: term, JoinedAt: c.Clock.Now()})
}

func (n *Node) beat(lease ports.Lease) {
	defer close(n.ended)
	defer lease.Close() // the lock goes with the connection, however that ends
	for n.Clock.Sleep(n.alive, min(tick, n.Timeout/4)) == nil {
		// It gives up before the server does, so its jobs stop before they are adopted.
		ctx, cancel := context.WithTimeout(n.alive, n.Timeout/2)
		if err := lease.Beat(ctx); err != nil {
			n.stop(ErrLeaseLost.Wrap(err))
		}
		cancel()
	}
}

// Leave hands back the node's jobs, so that nobody waits to find it dead.
func (n *Node) Leave(ctx context.Context) error {
	defer n.drop()
	if n.alive.Err() != nil {
		return nil // the name may be another's by now
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleWithin)
	defer cancel()
	return n.Control.Update(ctx, func(tx ports.ControlTx) error {
		jobs, err := tx.Jobs.Due(ctx, n.Clock.Now())
		for _, job := range jobs {
			if err == nil && job.Node == n.Name && !job.Pinned {
				job.Node = ""
				err = tx.Jobs.Put(ctx, job)
			}
		}
		if err != nil {
			return err
		}
		return tx.Nodes.Delete(ctx, n.Name)
	})
}

func (n *Node) drop() {
	n.stop(context.Canceled)
	<-n.ended
}

// Do takes a job from whoever has it, and runs work as that job. If work fails,
// the job waits for a relay.
func (n *Node) Do(ctx context.Context, id ports.JobID, work func(context.Context) error) error {
	job := ports.Job{ID: id}
	err := n.Control.Update(ctx, func(tx ports.ControlTx) error {
		found, err := tx.Jobs.Get(ctx, id)
		if err != nil {
			return err
		}
		job = n.take(found)
		return tx.Jobs.Put(ctx, job)
	})
	// Without a row the work is done, and doing it again says how it ended.
	if err != nil && !errors.Is(err, ports.ErrNoRow) {
		return err
	}
	return n.run(ctx, job, work)
}

func (n *Node) take(job ports.Job) ports.Job {
	job.Node, job.RunAt = n.Name, n.Clock.Now()
	job.Attempt++
	return job
}

// run stops work when the lease is lost, and records how it ended.
func (n *Node) run(ctx context.Context, job ports.Job, work func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(n.alive, stop)()
	failure := work(running)
	if failure != nil && n.alive.Err() != nil {
		return context.Cause(n.alive)
	}
	if failure != nil && ctx.Err() != nil {
		return failure // an interruption is no failure of the job; Leave hands it back
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleWithin)
	defer cancel()
	err := n.Control.Update(ctx, func(tx ports.ControlTx) error { return n.settle(ctx, tx, job, failure) })
	if failure != nil {
		return failure
	}
	return err
}

func (n *Node) settle(ctx context.Context, tx ports.ControlTx, taken ports.Job, failure error) error {
	job, err := tx.Jobs.Get(ctx, taken.ID)
	switch {
	case errors.Is(err, ports.ErrNoRow), err == nil && (job.Attempt != taken.Attempt || job.Node != n.Name):
		return nil // it was finished or taken over meanwhile
	case err != nil:
		return err
	case failure == nil:
		return tx.Jobs.Delete(ctx, job.ID)
	}
	if !job.Pinned {
		job.Node = ""
	}
	job.Failures++
	job.Error = failure.Error()
	wait := min(time.Duration(job.Failures-1)*tick, longestRetry)
	if costly, ok := errors.AsType[RetryAfter](failure); ok {
		wait = costly.Wait
	}
	job.RunAt = n.Clock.Now().Add(wait)
	return tx.Jobs.Put(ctx, job)
}
