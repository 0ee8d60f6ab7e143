package sqlite

import (
	"context"
	"math"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/ports"
)

type jobQueue controlTable

func jobOf(row controldb.Job) ports.Job {
	return ports.Job{
		ID: ports.JobID(row.ID), Node: ports.NodeName(row.Node), Pinned: row.Pinned, Attempt: ports.Attempt(row.Attempt),
		RunAt: ports.FromMillis(row.RunAt), ExpiresAt: ports.FromMillis(row.ExpiresAt), Failures: row.Failures, Error: string(row.Error),
	}
}

func (q jobQueue) Get(ctx context.Context, id ports.JobID) (ports.Job, error) {
	row, err := q.q.JobGet(ctx, string(id))
	return jobOf(row), q.db.translate(err)
}

func (q jobQueue) List(ctx context.Context) ([]ports.Job, error) {
	return q.Due(ctx, time.UnixMilli(math.MaxInt64))
}

func (q jobQueue) Due(ctx context.Context, now time.Time) ([]ports.Job, error) {
	rows, err := q.q.JobList(ctx, now.UnixMilli())
	return ports.Map(rows, jobOf), err
}

func (q jobQueue) After(ctx context.Context, last ports.Job, limit int64) ([]ports.Job, error) {
	rows, err := q.q.JobListAfter(ctx, controldb.JobListAfterParams{RunAt: ports.Millis(last.RunAt), ID: string(last.ID), Most: limit})
	return ports.Map(rows, jobOf), err
}

func (q jobQueue) Put(ctx context.Context, job ports.Job) error {
	return q.q.JobPut(ctx, controldb.JobPutParams{
		ID: string(job.ID), Node: string(job.Node), Pinned: job.Pinned, Attempt: int64(job.Attempt),
		RunAt: ports.Millis(job.RunAt), ExpiresAt: ports.Millis(job.ExpiresAt), Failures: job.Failures, Error: []byte(job.Error),
	})
}

func (q jobQueue) Delete(ctx context.Context, id ports.JobID) error {
	return q.q.JobDelete(ctx, string(id))
}

type nodeTable controlTable

func (t nodeTable) List(ctx context.Context) ([]ports.Node, error) {
	rows, err := t.q.NodeList(ctx)
	return ports.Map(rows, func(row controldb.Node) ports.Node {
		return ports.Node{
			Name: ports.NodeName(row.Name), Relay: row.Relay, Leader: row.Leader, Term: ports.ServerTerm(row.Term),
			JoinedAt: ports.FromMillis(row.JoinedAt), DiedAt: ports.FromMillis(row.DiedAt),
		}
	}), err
}

func (t nodeTable) Put(ctx context.Context, node ports.Node) error {
	return t.q.NodePut(ctx, controldb.NodePutParams{
		Name: string(node.Name), Relay: node.Relay, Leader: node.Leader, Term: string(node.Term),
		JoinedAt: ports.Millis(node.JoinedAt), DiedAt: ports.Millis(node.DiedAt),
	})
}

func (t nodeTable) Delete(ctx context.Context, name ports.NodeName) error {
	t.db.forgetLease(name)
	return t.q.NodeDelete(ctx, string(name))
}
