package replica

import "github.com/tarnmem/tarn/domain/wire"

// A commit takes no more pages once it has this many records, or a page's bytes.
const recordsAtOnce = 4 * wire.MaxRecords

// gather joins the pages that arrive while the database is busy. One commit then
// writes each index page and each word's count once for them all. It never waits
// for more.
func gather(pages <-chan page, runs chan<- page) {
	defer close(runs)
	for run, ok := <-pages; ok; {
		more := pages
		if run.isFull() {
			more = nil
		}
		select {
		case runs <- run:
			run, ok = <-pages
		case next, open := <-more:
			if open && run.addsUp && next.addsUp && next.roster == run.roster {
				run.arrivals, run.end = append(run.arrivals, next.arrivals...), next.end
				continue
			}
			runs <- run
			run, ok = next, open
		}
	}
}

func (p page) isFull() bool {
	bytes := 0
	for i := range p.arrivals {
		bytes += len(p.arrivals[i].Envelope)
	}
	return len(p.arrivals) >= recordsAtOnce || bytes >= wire.MaxPageBytes
}
