package console

import (
	"net/http"

	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

func (c Instance) health(r *http.Request) (view, error) {
	report, err := c.Examiner.Examine(ports.Diagnosing(r.Context()))
	return view{Template: "health", Title: "Health", Section: "Health", Refresh: 5, Data: struct {
		checkup.Report
		Sharing sharing
	}{report, sharing{report.Pools, report.Links}}}, err
}

func (c Instance) database(r *http.Request) (view, error) {
	ctx, db := ports.Diagnosing(r.Context()), c.Examiner.Database
	schema, err := c.Schema(ctx)
	health := db.Health(ctx)
	condition, _ := failover.Assess(health.Problem)
	return view{Template: "database", Title: "Database", Section: "Database", Data: struct {
		migrate.Status
		ports.Health
		Condition   failover.Condition
		Connections ports.Connections
		Retention   ports.RetentionConfig
	}{schema, health, condition, db.Connections(), c.Examiner.Config.Retention}}, err
}
