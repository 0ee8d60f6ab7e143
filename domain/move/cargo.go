package move

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// The phases that an attempt marks fence rows with, in the order that it may.
const (
	phaseEmptying  ports.Phase = iota + 1 // destination
	phaseCopying                          // both
	phaseFenced                           // source
	phaseServing                          // whichever serves once the move has ended
	phaseDiscarded                        // the other
)

// stepLimit bounds one transaction of a copy, so that a hung shard ends the run.
const stepLimit = 30 * time.Second

// ErrMismatch means that a copy did not read back as its source.
var ErrMismatch = ports.NewError(ports.Internal, "move_mismatch", "", "check the destination's storage before you move anything there again")

// cargo is the part of a move that differs between a pool and a group of
// buckets. Each method's transactions raise the marks of the rows that they touch.
type cargo interface {
	// setSource opens or closes the source, waiting for the writes under way.
	setSource(ctx context.Context, source ports.Database, phase ports.Phase, serving bool) error
	// copy fences the destination, and brings it close to the serving source.
	copy(ctx context.Context, source, destination ports.Database, report func(done, total int64) error) error
	// finish makes the destination equal to the closed source.
	finish(ctx context.Context, source, destination ports.Database) error
	flip(ctx context.Context, routes ports.RouteTable, to ports.Route) error
	activate(ctx context.Context, destination ports.Database) error
}

// attempt is one run of one move.
type attempt struct {
	generation ports.Generation
	number     ports.Attempt
}

func (a attempt) mark(phase ports.Phase) ports.MoveMark {
	return ports.MoveMark{Generation: a.generation, Attempt: a.number, Phase: phase}
}

func attemptOf(move ports.Move) attempt { return attempt{move.Generation, move.Attempt} }

func cargoOf(move ports.Move) cargo {
	if move.Pool != nil {
		return newPoolCargo(move)
	}
	return newBucketCargo(move)
}
