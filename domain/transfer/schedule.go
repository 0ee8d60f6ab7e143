package transfer

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// BackupJob writes a backup to the disk of the node that it is pinned to.
const BackupJob ports.JobKind = "backup"

const (
	longestLook  = 10 * time.Second
	firstRetry   = 5 * time.Second
	longestRetry = time.Hour
)

// Schedule takes a relay's backups. Of the processes that have one, the first to
// find a backup due takes it.
type Schedule struct {
	Copier
	Shards *route.Shards

	config ports.BackupConfig
	node   ports.NodeName
	log    *slog.Logger
}

// Attach makes a worker that has not started keep the schedule, if it has a folder.
func (s Schedule) Attach(worker *job.Worker, config ports.BackupConfig) {
	if config.Dir == "" {
		return
	}
	s.config, s.node, s.log = config, worker.Name, worker.Log
	worker.Handlers[BackupJob] = job.Handler{Parallel: 1, Run: s.run}
	worker.Duties = append(worker.Duties, job.Duty{Name: "scheduling backups", Every: min(config.Period()/4, longestLook), Run: s.enqueue})
}

func (s Schedule) enqueue(ctx context.Context) error {
	needed, err := s.inView(ctx, s.needed)
	if err != nil || !needed {
		return err
	}
	return s.Shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		if needed, err := s.needed(ctx, tx); err != nil || !needed {
			return err
		}
		now := s.Clock.Now()
		return tx.Jobs.Put(ctx, ports.Job{
			ID: ports.NewJobID(BackupJob, string(s.node)), Node: s.node, Pinned: true, RunAt: now, ExpiresAt: now.Add(max(s.config.Period(), time.Minute)),
		})
	})
}

func (s Schedule) inView(ctx context.Context, ask func(context.Context, ports.ControlTx) (bool, error)) (answer bool, err error) {
	err = s.Shards.Control().View(ctx, func(tx ports.ControlTx) error {
		answer, err = ask(ctx, tx)
		return err
	})
	return answer, err
}

// needed does not wait for a job whose node is dead, or cannot do it.
func (s Schedule) needed(ctx context.Context, tx ports.ControlTx) (bool, error) {
	if due, err := s.due(ctx, tx); err != nil || !due {
		return false, err
	}
	jobs, err := backupJobs(ctx, tx, s.Clock.Now())
	for _, other := range jobs {
		if other.Node == s.node {
			return false, nil
		}
		if alive, err := tx.Nodes.Alive(ctx, other.Node); err != nil || alive && other.Failures == 0 {
			return false, err
		}
	}
	return err == nil, err
}

// backupJobs looks no further ahead than a retry, and so skips the day's clean-ups.
func backupJobs(ctx context.Context, tx ports.ControlTx, now time.Time) ([]ports.Job, error) {
	jobs, err := tx.Jobs.Due(ctx, now.Add(longestRetry))
	return slices.DeleteFunc(jobs, func(j ports.Job) bool { return j.ID.Kind() != BackupJob }), err
}

// due also holds after a backup from the future, which a wrong clock leaves.
func (s Schedule) due(ctx context.Context, tx ports.ControlTx) (bool, error) {
	backups, err := tx.Backups.List(ctx)
	return !slices.ContainsFunc(backups, func(b ports.Backup) bool {
		return b.Kind == ports.ScheduledBackup && s.Clock.Now().Sub(b.TakenAt).Abs() < s.config.Period()
	}), err
}

func (s Schedule) run(ctx context.Context, queued ports.Job) error {
	if due, err := s.inView(ctx, s.due); err != nil || !due {
		return err
	}
	// A restored relay has another ID, so it never ages out the backups that it
	// came from, nor those of a relay that shares the folder.
	prefix := "relay-" + ports.Base32.EncodeToString(s.Shards.Identity.ID[:5]) + "-"
	file := path.Join(s.config.Dir, prefix+s.Clock.Now().UTC().Format("20060102T150405.000Z")+".db")
	backup, err := s.BackUpRelay(ctx, s.Shards.Layout, Destination{File: file}, ports.Backup{Kind: ports.ScheduledBackup, Node: s.node}, Options{})
	if backup.File != "" {
		s.log.InfoContext(ctx, "backup taken", "file", file, "bytes", backup.Bytes)
		err = errors.Join(err, s.prune(prefix, file))
	}
	if err != nil {
		return job.RetryAfter{Failure: err, Wait: min(firstRetry<<min(queued.Failures, 10), longestRetry, s.config.Period())}
	}
	return nil
}

// prune keeps the backup just taken, whatever its name sorts as.
func (s Schedule) prune(prefix, taken string) error {
	files, err := s.Files.List(s.config.Dir, prefix)
	files = slices.DeleteFunc(files, func(name string) bool { return name == path.Base(taken) })
	for _, name := range files[:max(len(files)+1-s.config.Keep, 0)] {
		err = errors.Join(err, s.Files.Remove(path.Join(s.config.Dir, name)))
	}
	return err
}

// Standing says how well a relay is backed up.
type Standing struct {
	// Latest is nil if no backup was ever taken.
	Latest *ports.Backup
	Age    time.Duration
	// Problem is set if a schedule is configured and not being kept.
	Problem error
}

var (
	errBackupFailing = ports.NewError(ports.Unavailable, "backup_failing", "", "`tarn job retry ID` tries again now; if its node is gone for good, `tarn job drop ID`")
	errBackupOverdue = ports.NewError(ports.Unavailable, "backup_overdue", "", "check that a relay process with relay.backup is running; `tarn job list` shows its job")
)

// StandingOf reads only control.
func StandingOf(ctx context.Context, control ports.ControlStore, config ports.BackupConfig, now time.Time) (standing Standing, err error) {
	var backups []ports.Backup
	var jobs []ports.Job
	err = control.View(ctx, func(tx ports.ControlTx) error {
		if backups, err = tx.Backups.List(ctx); err == nil {
			jobs, err = backupJobs(ctx, tx, now)
		}
		return err
	})
	if len(backups) > 0 {
		standing.Latest, standing.Age = &backups[0], max(now.Sub(backups[0].TakenAt), 0)
		if every := config.Period(); config.Dir != "" && standing.Age > 2*every {
			standing.Problem = errBackupOverdue.Withf("a backup is due every %s, and the latest is %s old", every, standing.Age.Round(time.Second))
		}
	}
	for _, queued := range jobs {
		if queued.Failures > 0 {
			standing.Problem = errBackupFailing.Withf("job %s failed: %s", queued.ID, queued.Error)
		}
	}
	return standing, err
}
