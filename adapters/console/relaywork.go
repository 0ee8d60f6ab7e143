package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/ports"
)

func refreshWhile(live bool) int {
	if live {
		return refreshLive
	}
	return refreshIdle
}

func (c Relay) moves(r *http.Request) (view, error) {
	var below ports.MoveID
	if err := readCursor(r, "before", &below); err != nil {
		return view{}, err
	}
	moves, err := c.View.Moves(r.Context(), below)
	return view{Template: "moves", Title: "Moves", Section: "Moves", Refresh: refreshWhile(len(moves.Live) > 0), Data: struct {
		oversight.Moves
		Pager pager
	}{moves, pagerTo(r, "before", moves.Ended.Next)}}, err
}

func moveInPath(r *http.Request) (id ports.MoveID, _ error) {
	if id.UnmarshalText([]byte(r.PathValue("move"))) != nil {
		return id, errNoPage
	}
	return id, nil
}

func (c Relay) cancelMove(r *http.Request) (outcome, error) {
	id, err := moveInPath(r)
	if err == nil {
		_, err = c.Mover.Cancel(r.Context(), id)
	}
	return outcome{To: "moves", Notice: "Cancelled " + id.String() + "."}, err
}

func (c Relay) resumeMove(r *http.Request) (outcome, error) {
	id, err := moveInPath(r)
	if err == nil {
		err = c.View.Cluster.Retry(r.Context(), move.JobID(move.MoveJob, id))
	}
	return outcome{To: "moves", Notice: "A relay takes up " + id.String() + " now."}, err
}

func (c Relay) nodes(r *http.Request) (view, error) {
	nodes, err := c.View.Nodes(r.Context())
	return view{Template: "nodes", Title: "Nodes", Section: "Nodes", Refresh: refreshIdle, Data: nodes}, err
}

func (c Relay) backups(r *http.Request) (view, error) {
	backups, err := c.View.Backups(r.Context())
	return view{Template: "backups", Title: "Backups", Section: "Backups", Refresh: refreshIdle, Data: backups}, err
}

// A jobCursor is spelled as a job's time to run, a hyphen, and its ID.
type jobCursor ports.Job

func (c jobCursor) String() string { return fmt.Sprintf("%d-%s", ports.Millis(c.RunAt), c.ID) }

func (c *jobCursor) UnmarshalText(text []byte) error {
	at, id, _ := strings.Cut(string(text), "-")
	millis, err := strconv.ParseInt(at, 10, 64)
	if err != nil || !isName(id) {
		return errCursor
	}
	*c = jobCursor{ID: ports.JobID(id), RunAt: ports.FromMillis(millis)}
	return nil
}

func (c Relay) jobs(r *http.Request) (view, error) {
	var last jobCursor
	if err := readCursor(r, "after", &last); err != nil {
		return view{}, err
	}
	page, err := c.View.Jobs(r.Context(), ports.Job(last))
	live := slices.ContainsFunc(page.Rows, func(status job.Status) bool { return status.State != job.Scheduled || status.Failures > 0 })
	return view{
		Template: "jobs", Title: "Jobs", Section: "Jobs", Refresh: refreshWhile(live),
		Data: listing[job.Status]{page.Rows, pagerTo(r, "after", (*jobCursor)(page.Next))},
	}, err
}

func jobInForm(r *http.Request) (ports.JobID, error) {
	id := r.PostFormValue("id")
	if !isName(id) {
		return "", errForm
	}
	return ports.JobID(id), nil
}

func (c Relay) retryJob(r *http.Request) (outcome, error) {
	id, err := jobInForm(r)
	if err == nil {
		err = c.View.Cluster.Retry(r.Context(), id)
	}
	return outcome{To: "jobs", Notice: string(id) + " is due now."}, err
}

func (c Relay) dropJob(r *http.Request) (outcome, error) {
	id, err := jobInForm(r)
	if err == nil {
		err = c.View.Cluster.Drop(r.Context(), c.Handlers, id)
	}
	return outcome{To: "jobs", Notice: "Dropped " + string(id) + "."}, err
}

func (c Relay) replication(r *http.Request) (view, error) {
	return view{Template: "replication", Title: "Replication", Section: "Replication", Data: c.View.Replication(r.Context())}, nil
}
