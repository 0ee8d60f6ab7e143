// Package metrics shows a relay process to Prometheus. A label holds only a fixed
// word or a name that the operator chose, never a pool or a device.
package metrics

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/sync/singleflight"

	"github.com/tarnmem/tarn/ports"
)

// Path is where scrapes are answered.
const Path = "/metrics"

const (
	// patience is a collector's time for its databases.
	patience = 2 * time.Second
	// scrapeLimit leaves out a collector that overruns its patience.
	scrapeLimit = 4 * time.Second
)

// A Collector adds what it finds during one scrape. It runs beside the others, and
// gives up when ctx ends. What it added is shown even if it fails.
type Collector func(ctx context.Context, scrape Scrape) error

// Collectors are named for the label of tarn_collector_up.
type Collectors map[string]Collector

// An Exporter counts requests and commits as they end, and asks its collectors for
// all else at each scrape.
type Exporter struct {
	version    string
	log        *slog.Logger
	collectors Collectors
	scrapes    singleflight.Group

	counted  *metrics.Set
	failed   *metrics.Counter
	requests lazy[requestKey, requestSeries]
	commits  lazy[ports.ShardName, commitSeries]
}

// NewExporter returns an exporter that has counted nothing.
func NewExporter(version string, log *slog.Logger, collectors Collectors) *Exporter {
	metrics.ExposeMetadata(true)
	e := &Exporter{version: version, log: log, collectors: collectors, counted: metrics.NewSet()}
	e.failed = e.counted.NewCounter("tarn_requests_failed_total")
	return e
}

// Handler answers scrapes. Those that overlap share one look at the databases.
func (e *Exporter) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Path, func(w http.ResponseWriter, r *http.Request) {
		text, _, _ := e.scrapes.Do("", func() (any, error) { return e.scrape(context.WithoutCancel(r.Context())), nil })
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(text.([]byte)) // a scraper that has gone asks again
	})
	return mux
}

func (e *Exporter) scrape(ctx context.Context) []byte {
	// The figures matter most while reads would wait for a lost standby.
	ctx, giveUp := context.WithTimeout(ports.Diagnosing(ctx), scrapeLimit)
	defer giveUp()
	scrape := Scrape{metrics.NewSet()}
	scrape.Gauge("tarn_build_info", 1, Label{"version", e.version})
	var collecting sync.WaitGroup
	for name, collect := range e.collectors {
		collecting.Go(func() {
			err := run(ctx, collect, scrape)
			if scrape.Flag("tarn_collector_up", err == nil, Label{"collector", name}); err != nil {
				e.log.DebugContext(ctx, "cannot collect metrics", "collector", name, "error", err)
			}
		})
	}
	collecting.Wait()

	var text bytes.Buffer
	scrape.set.WritePrometheus(&text)
	e.counted.WritePrometheus(&text)
	metrics.WriteProcessMetrics(&text)
	metrics.WriteFDMetrics(&text)
	return text.Bytes()
}

// run returns when ctx ends, even if collect does not.
func run(ctx context.Context, collect Collector, scrape Scrape) error {
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		done <- collect(ctx, scrape)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
