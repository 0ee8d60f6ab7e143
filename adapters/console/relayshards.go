package console

import (
	"fmt"
	"iter"
	"net/http"
	"strings"

	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/ports"
)

const (
	mapColumns = 128 // as in the template's viewBox
	mapColours = 8   // as in the stylesheet
	// A shard's ranges are spelled out up to this many.
	rangesShown = 4
)

// A mappedShard is a shard, and its part of the map of buckets.
type mappedShard struct {
	oversight.Shard
	Colour int
	Path   string
	Ranges string
}

func (c Relay) shards(r *http.Request) (view, error) {
	layout, err := c.View.Layout(r.Context())
	page := struct {
		Shards      []mappedShard
		Moving      string
		MovingCount int64
	}{Moving: bucketPath(&layout.Moving), MovingCount: layout.Moving.Len()}
	colour := 0
	for _, shard := range layout.Shards {
		page.Shards = append(page.Shards, mappedShard{shard, colour % mapColours, bucketPath(&shard.Held), spellRanges(&shard.Held)})
		if shard.Buckets > 0 {
			colour++
		}
	}
	return view{Template: "shards", Title: "Shards", Section: "Shards", Refresh: refreshWhile(page.MovingCount > 0), Data: page}, err
}

// runsOf yields a set's unbroken ranges, and breaks them at each multiple of width.
func runsOf(set *ports.BucketSet, width ports.Bucket) iter.Seq[ports.BucketRange] {
	return func(yield func(ports.BucketRange) bool) {
		var first ports.Bucket
		for bucket := range set.All() {
			if bucket%width == 0 || !set.Has(bucket-1) {
				first = bucket
			}
			if next := bucket + 1; (next%width == 0 || !set.Has(next)) && !yield(ports.BucketRange{First: first, Last: bucket}) {
				return
			}
		}
	}
}

// bucketPath draws a set in SVG, with one unit square for each bucket.
func bucketPath(set *ports.BucketSet) string {
	var path strings.Builder
	for run := range runsOf(set, mapColumns) {
		fmt.Fprintf(&path, "M%d %dh%dv1h-%[3]dz", run.First%mapColumns, run.First/mapColumns, run.Last-run.First+1)
	}
	return path.String()
}

func spellRanges(set *ports.BucketSet) string {
	var spelled []string
	for run := range runsOf(set, ports.BucketCount) {
		switch {
		case len(spelled) == rangesShown:
			return strings.Join(spelled, ", ") + ", …"
		case run.First == run.Last:
			spelled = append(spelled, fmt.Sprint(run.First))
		default:
			spelled = append(spelled, fmt.Sprintf("%d–%d", run.First, run.Last))
		}
	}
	return strings.Join(spelled, ", ")
}
