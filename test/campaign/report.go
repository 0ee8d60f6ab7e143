package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"slices"
	"sync"
	"time"
)

// A check is one promise.
type check string

const (
	held        check = "every device holds every acknowledged memory"
	heldOnce    check = "no memory is stored twice"
	confined    check = "no device holds a memory of a pool that it was never in"
	gapless     check = "sequences have no gaps, and agree everywhere"
	neverHealed check = "the relay never needs healing"
	noReplay    check = "no request is accepted again"
	backedUp    check = "a backup is whole, or absent"
	orderly     check = "nothing crashes, or fails in a way that its faults do not explain"
	memory      check = "memory does not grow"
	goroutines  check = "goroutines do not grow"
	descriptors check = "open files do not grow"
	connections check = "database connections do not grow"
	tableRows   check = "tables hold only the rows that the load explains"
	tableBytes  check = "tables take only the space that their rows explain"
)

var checks = []check{held, heldOnce, confined, gapless, neverHealed, noReplay, backedUp, orderly, memory, goroutines, descriptors, connections, tableRows, tableBytes}

// A report prints the timeline, and counts what happened.
type report struct {
	details *log.Logger // every command and request

	mu       sync.Mutex
	counts   map[string]int
	breaches map[check]int
}

func newReport() *report {
	return &report{details: log.New(io.Discard, "", log.Ltime|log.Lmicroseconds|log.LUTC), counts: map[string]int{}, breaches: map[check]int{}}
}

// notef gives the time as the servers' logs do.
func (r *report) notef(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	fmt.Println(time.Now().UTC().Format(time.TimeOnly), line)
	r.details.Print(line)
}

func (r *report) count(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[event]++
}

func (r *report) counted(event string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[event]
}

// require notes a broken promise. The run goes on.
func (r *report) require(promise check, holds bool, format string, args ...any) {
	if holds {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	const shown = 10
	if r.breaches[promise]++; r.breaches[promise] <= shown {
		r.notef("BROKEN (%s): %.600s", promise, fmt.Sprintf(format, args...))
	}
}

func (r *report) summarize() {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Println()
	for _, event := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Printf("%7d  %s\n", r.counts[event], event)
	}
}

func (r *report) verdict(sabotaged bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Println()
	for _, promise := range checks {
		if count := r.breaches[promise]; count > 0 {
			fmt.Printf("BROKEN  %s (%d times)\n", promise, count)
		} else {
			fmt.Printf("ok      %s\n", promise)
		}
	}
	if sabotaged {
		return unless(len(r.breaches) == len(checks), "%d checks missed the sabotage", len(checks)-len(r.breaches))
	}
	return unless(len(r.breaches) == 0, "%d promises are broken", len(r.breaches))
}
