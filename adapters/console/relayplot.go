package console

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/traffic"
)

// A drawing is one unit wide for each step, and this many high.
const plotHeight = 100

// A span is a stretch of time that the plot can show.
type span struct {
	Key, Name, Per string
	length, step   time.Duration
	Ticks          []string
}

var spans = []span{
	{"hour", "Last hour", "a minute", time.Hour, time.Minute, []string{"1 h ago", "45 min", "30 min", "15 min", "now"}},
	{"day", "Last day", "in 15 minutes", traffic.Retention, 15 * time.Minute, []string{"24 h ago", "18 h", "12 h", "6 h", "now"}},
}

// A plot is the traffic as SVG paths. The page stretches them to its width.
type plot struct {
	Span                    span
	Spans                   []span
	Served, Refused, Failed string
	Median, Tail            string
	RequestAxis             []string // from the top
	LatencyAxis             []string
	Notes                   []string // one for each step
}

func (c Relay) overview(r *http.Request) (view, error) {
	shown := spans[max(slices.IndexFunc(spans, func(s span) bool { return s.Key == r.FormValue("span") }), 0)]
	overview, err := c.View.Overview(r.Context(), shown.length, shown.step)
	if err != nil {
		return view{}, err
	}
	page := struct {
		oversight.Overview
		Plot  plot
		Alive int
	}{Overview: overview, Plot: plotOf(overview.Traffic, shown)}
	for _, node := range overview.Nodes {
		if node.Relay && node.Alive {
			page.Alive++
		}
	}
	return view{Template: "overview", Title: "Overview", Section: "Overview", Refresh: refreshIdle, Data: page}, nil
}

func plotOf(series *traffic.Series, shown span) plot {
	drawn := plot{Span: shown, Spans: spans}
	var medians, tails []time.Duration
	var busiest int64
	for i := range series.Steps {
		step := &series.Steps[i]
		busiest, medians, tails = max(busiest, step.Requests()), append(medians, step.Latency(0.5)), append(tails, step.Latency(0.99))
		drawn.Notes = append(drawn.Notes, fmt.Sprintf("%s · %s served, %s refused, %s failed · median %s, 99%% within %s",
			series.Start.Add(time.Duration(i)*series.Step).Local().Format("15:04 MST"),
			humanize.Comma(step.Served), humanize.Comma(step.Refused), humanize.Comma(step.Failed), latency(medians[i]), latency(tails[i])))
	}
	most, slowest := axisTop(max(busiest, 2)), time.Duration(axisTop(int64(max(slices.Max(tails), time.Millisecond))))
	drawn.RequestAxis = []string{humanize.Comma(most), humanize.Comma(most / 2), "0"}
	drawn.LatencyAxis = []string{latency(slowest), latency(slowest / 2), "0"}
	drawn.Served, drawn.Refused, drawn.Failed = stackedBars(series.Steps, most)
	drawn.Median, drawn.Tail = line(medians, slowest), line(tails, slowest)
	return drawn
}

// axisTop returns the least round number from highest up whose half is round too.
func axisTop(highest int64) int64 {
	for unit := int64(1); unit <= math.MaxInt64/10; unit *= 10 {
		for _, multiple := range []int64{2, 4, 6, 8, 10} {
			if multiple*unit >= highest {
				return multiple * unit
			}
		}
	}
	return highest
}

// stackedBars draws even one failure among millions high enough to see.
func stackedBars(steps []traffic.Tally, most int64) (served, refused, failed string) {
	var paths [3]strings.Builder
	for x := range steps {
		floor := float64(plotHeight)
		for i, count := range []int64{steps[x].Served, steps[x].Refused, steps[x].Failed} {
			if count > 0 {
				height := max(plotHeight*float64(count)/float64(most), 1)
				fmt.Fprintf(&paths[i], "M%d.12 %.1fv-%.1fh.76v%.1fz", x, floor, height, height)
				floor -= height
			}
		}
	}
	return paths[0].String(), paths[1].String(), paths[2].String()
}

// line breaks where nothing was timed. A point by itself is a dot.
func line(points []time.Duration, slowest time.Duration) string {
	var path strings.Builder
	for x, point := range points {
		y := plotHeight * (1 - float64(point)/float64(slowest))
		switch {
		case point == 0:
		case x > 0 && points[x-1] > 0:
			fmt.Fprintf(&path, "L%d.5 %.1f", x, y)
		default:
			fmt.Fprintf(&path, "M%d.4 %.1fh.1", x, y)
		}
	}
	return path.String()
}
