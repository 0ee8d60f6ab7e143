package metrics

import (
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/tarnmem/tarn/ports"
)

// Scrape holds the samples of one scrape. Any goroutine may add to it.
type Scrape struct{ set *metrics.Set }

// Label tells a metric's series apart. It must have few values.
type Label struct{ Name, Value string }

func shardLabel(name ports.ShardName) Label { return Label{"shard", string(name)} }

// Gauge adds value to a series, which starts each scrape at zero.
func (s Scrape) Gauge(name string, value float64, labels ...Label) {
	s.set.GetOrCreateGauge(series(name, labels...), nil).Add(value)
}

// Flag is [Scrape.Gauge] with 1 for true and 0 for false.
func (s Scrape) Flag(name string, value bool, labels ...Label) {
	if value {
		s.Gauge(name, 1, labels...)
	} else {
		s.Gauge(name, 0, labels...)
	}
}

// Counter shows a total that is kept elsewhere.
func (s Scrape) Counter(name string, total float64, labels ...Label) {
	s.set.GetOrCreateFloatCounter(series(name, labels...)).Set(total)
}

func series(name string, labels ...Label) string {
	if len(labels) == 0 {
		return name
	}
	pairs := ports.Map(labels, func(l Label) string { return l.Name + `="` + strings.Map(plain, l.Value) + `"` })
	return name + "{" + strings.Join(pairs, ",") + "}"
}

// plain replaces what a label's value would have to escape.
func plain(r rune) rune {
	if r < ' ' || r == '"' || r == '\\' {
		return '_'
	}
	return r
}
