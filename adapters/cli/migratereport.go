package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

// migrateReport is what every migrate command prints.
type migrateReport struct {
	Databases []databaseReport `json:"databases"`
	Error     *problem         `json:"error,omitempty"`
	failures  []error          // the one that decides the exit code comes last
}

type databaseReport struct {
	migrate.Status
	Steps       []migrate.Step       `json:"steps,omitempty"`
	Differences []migrate.Difference `json:"differences,omitempty"`
	Error       *problem             `json:"error,omitempty"`
}

func (r *databaseReport) fill(ctx context.Context, migrator migrate.Migrator, act func(migrate.Migrator, *databaseReport) error) error {
	failure := act(migrator, r)
	if failure != nil && !errors.Is(failure, migrate.ErrDrift) {
		return failure
	}
	status, err := migrator.Status(ctx)
	if err == nil {
		r.Status = status
	}
	return errors.Join(failure, err)
}

func (r *migrateReport) add(database databaseReport, err error) {
	if err != nil {
		place := len(r.failures)
		if ports.Classify(err).Kind.Retryable() {
			place = 0
		}
		r.failures = slices.Insert(r.failures, place, err)
		database.Error, r.Error = new(problemOf(err)), new(problemOf(r.failures[len(r.failures)-1]))
	}
	r.Databases = append(r.Databases, database)
}

// print shows each database that answered, and reports the others' errors.
func (r migrateReport) print(terminal *Terminal, show func(*page, databaseReport)) error {
	err := terminal.print(r, func(p *page) {
		answered := slices.DeleteFunc(slices.Clone(r.Databases), func(d databaseReport) bool { return len(d.Roles) == 0 })
		for i, database := range answered {
			if i > 0 {
				p.linef("")
			}
			p.linef("%s: %s", database.Name, database.URL)
			show(p, database)
			if database.Hint != "" {
				p.linef("hint: %s", database.Hint)
			}
		}
	})
	if len(r.failures) == 0 {
		return err
	}
	last := len(r.failures) - 1
	for _, failure := range r.failures[:last] {
		terminal.Report(printedResult{failure})
	}
	return printedResult{r.failures[last]}
}

func showStatus(p *page, database databaseReport) {
	p.row("", "ROLE", "STATE", "VERSION", "LATEST", "PENDING", "DIRTY", "POLICY")
	for _, role := range database.Roles {
		dirty := "no"
		if role.Dirty {
			dirty = "yes"
		}
		p.row("", role.Role, role.State, role.Version, role.Latest, role.Pending, dirty, database.Policy)
	}
}

func showSteps(p *page, database databaseReport) {
	if len(database.Steps) == 0 {
		p.linef("  nothing to apply")
	}
	for _, step := range database.Steps {
		p.row("", step.Direction, step.Role, step.Version, step.Name)
	}
}

func showDifferences(p *page, database databaseReport) {
	if len(database.Differences) == 0 {
		p.linef("  no differences")
	}
	for _, d := range database.Differences {
		place := ""
		if d.Table != "" && d.Kind != "table" {
			place = " on " + d.Table
		}
		p.linef("  %s %s %s%s", d.Problem, d.Kind, d.Name, place)
		if d.Expected != "" && d.Expected != d.Kind {
			p.linef("    expected: %s", d.Expected)
		}
		if d.Found != "" && d.Found != d.Kind {
			p.linef("    found:    %s", d.Found)
		}
	}
}
