package replica

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func TestPagesThatWaitShareACommit(t *testing.T) {
	plain := page{arrivals: make([]arrival, wire.MaxRecords), addsUp: true}
	damaged, rekeyed, large := plain, plain, plain
	damaged.addsUp, rekeyed.roster = false, &roster{}
	large.arrivals = []arrival{{ArchivedRecord: ports.ArchivedRecord{Envelope: make([]byte, wire.MaxPageBytes)}}}
	for name, c := range map[string]struct {
		pages []page
		want  []int // the records of each commit
	}{
		"up to a bound":      {slices.Repeat([]page{plain}, 6), []int{4000, 2000}},
		"of few bytes":       {[]page{plain, large, plain}, []int{1001, 1000}},
		"if they add up":     {[]page{plain, plain, damaged, plain}, []int{2000, 1000, 1000}},
		"under the same key": {[]page{plain, rekeyed, rekeyed}, []int{1000, 2000}},
	} {
		synctest.Test(t, func(t *testing.T) {
			pages, runs, end := make(chan page, len(c.pages)), make(chan page), ports.Seq(0)
			for _, p := range c.pages {
				end += ports.Seq(len(p.arrivals))
				p.end.Seq = end
				pages <- p
			}
			close(pages)
			go gather(pages, runs)
			var got []int
			synctest.Wait()
			end = 0
			for run := range runs {
				if got, end = append(got, len(run.arrivals)), end+ports.Seq(len(run.arrivals)); run.end.Seq != end {
					t.Errorf("%s: a commit of the records up to %d ends at %d", name, end, run.end.Seq)
				}
				synctest.Wait()
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: commits of %v, want %v", name, got, c.want)
			}
		})
	}
}
