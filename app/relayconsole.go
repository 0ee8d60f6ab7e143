package app

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tarnmem/tarn/adapters/console"
	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/traffic"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
)

const lastFlushWithin = time.Second

// relayConsole is what `serve remote` has beyond a personal relay.
type relayConsole struct {
	pages    console.Relay
	recorder *traffic.Recorder
}

func newRelayConsole(
	shards *route.Shards, cluster job.Cluster, handlers job.Handlers, mover *move.Mover,
	grants *pool.Grants, signIns *operator.SignIns, surveyor ha.Surveyor, config ports.Config, clock ports.Clock,
) *relayConsole {
	view := oversight.Relay{Shards: shards, Cluster: cluster, Histories: schema.History, Surveyor: surveyor, Schedule: config.Relay.Backup, Clock: clock}
	return &relayConsole{
		pages:    console.Relay{View: view, SignIns: signIns, Grants: grants, Mover: mover, Handlers: handlers},
		recorder: traffic.NewRecorder(shards.Control(), clock),
	}
}

// mount puts the console in front of api, and gives worker the console's duties.
func (c *relayConsole) mount(api http.Handler, worker *job.Worker, publicURL string) http.Handler {
	worker.Duties = slices.Concat(worker.Duties, c.pages.SignIns.Duties(), c.recorder.Duties())
	c.pages.Node, c.pages.PublicURL, c.pages.Log = worker.Name, publicURL, worker.Log
	return c.pages.Mount(api)
}

// close stores the traffic of the last seconds, if control takes it at once.
func (c *relayConsole) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlushWithin)
	defer cancel()
	_ = c.recorder.Flush(ctx) // it is only a plot
}
