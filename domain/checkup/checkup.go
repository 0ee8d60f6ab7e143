// Package checkup finds out how an instance is doing, and what would mend it.
package checkup

import (
	"context"

	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

var errUnexported = ports.NewError(ports.Conflict, "recovery_unexported", "its recovery key is on this device only", "")

// An Examiner looks at one instance. It asks no relay.
type Examiner struct {
	Config    ports.Config
	Database  ports.Database
	Store     ports.LocalStore
	Keys      ports.KeyStore
	Installer setup.Installer
	// Syncing reports whether a process is syncing unasked.
	Syncing func() bool
	// LeftBehind returns the problem of data that stayed in an earlier database.
	LeftBehind func(context.Context) error
}

// A Report is all that an [Examiner] found.
type Report struct {
	replica.Status
	Condition failover.Condition // of the database
	Hooks     []Hooks
	Capture   ports.CaptureTotals
	Links     []ports.Link
	Syncing   bool
	Problems  []Finding
	// Reminders are no faults: all works without them.
	Reminders []Finding
}

// Hooks are those of one client on this machine.
type Hooks struct {
	Client ports.AgentClient
	Title  string
	setup.Health
}

// A Finding is an error whose hint is its remedy.
type Finding struct {
	Problem error
	Where   string
	Pool    ports.PoolID // zero if it concerns none
}

// Examine changes nothing but for making the device's key, if there is none.
func (e Examiner) Examine(ctx context.Context) (r Report, err error) {
	if r.Status, err = replica.Inspect(ctx, e.Store, e.Keys); err != nil {
		return r, err
	}
	r.Syncing = e.Syncing()
	trouble := e.Database.Health(ctx).Problem
	r.Condition, _ = failover.Assess(trouble)
	r.note(trouble, "the database, which is "+string(r.Condition))
	r.note(e.LeftBehind(ctx), "the database")
	r.note(r.KeyProblem, "this device")
	if err := e.examinePools(ctx, &r); err != nil {
		return r, err
	}
	setbacks, err := extract.Problems(ctx, e.Store, e.Config.Extraction)
	if err != nil {
		return r, err
	}
	for _, setback := range setbacks {
		r.note(setback, "extraction")
	}
	e.examineHooks(&r)
	err = e.Store.View(ctx, func(view ports.LocalView) (err error) {
		if r.Links, err = view.Links().List(ctx); err == nil {
			r.Capture, err = view.Sources().Totals(ctx)
		}
		return err
	})
	return r, err
}

func (r *Report) note(problem error, where string) {
	if problem != nil {
		r.Problems = append(r.Problems, Finding{Problem: problem, Where: where})
	}
}

func (e Examiner) examinePools(ctx context.Context, r *Report) error {
	for _, pool := range r.Pools {
		where := "pool " + pool.Handle
		for _, problem := range pool.Problems() {
			r.Problems = append(r.Problems, Finding{problem, where, pool.Pool})
		}
		if unexported, err := replica.Unexported(ctx, e.Store, e.Keys, pool.Pool); err != nil {
			return err
		} else if unexported {
			r.Reminders = append(r.Reminders, Finding{errUnexported.WithHint("run `%s`", pool.ExportCommand()), where, pool.Pool})
		}
	}
	return nil
}

func (e Examiner) examineHooks(r *Report) {
	for _, client := range e.Installer.Clients {
		health := e.Installer.Check(client)
		if health.State != setup.Missing || e.Installer.Present(client) {
			r.Hooks = append(r.Hooks, Hooks{client.Client, client.Title, health})
		}
		r.note(health.Problem, client.Title)
	}
	if fault := e.Installer.Journal.Record(setup.UnknownClient).Fault; fault != nil {
		r.note(fault, "the hooks")
	}
}
