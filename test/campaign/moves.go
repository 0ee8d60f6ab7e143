package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// moveRefusals follow from moves that meet each other, or a fault.
var moveRefusals = []ports.Code{
	"move_same_shard", "move_in_progress", "move_flipped", "move_cancelled", "move_overtaken", "move_gave_up", "move_superseded",
	"shard_not_active", "shard_last",
}

type move struct{ ID string }

func (c *campaign) liveMoves(ctx context.Context, d dice) ([]move, error) {
	var live struct {
		Pools   []move `json:"pool_moves"`
		Buckets []move `json:"bucket_moves"`
	}
	err := c.operator.try(ctx, d, call{verb: "move status", result: &live})
	return append(live.Pools, live.Buckets...), err
}

const endedMoves = `SELECT coalesce(string_agg(line, ', ' ORDER BY line), 'none') FROM (
	SELECT concat_ws(' ', count(*), CASE WHEN pool IS NULL THEN 'of buckets' ELSE 'of pools' END, state) AS line
	FROM moves GROUP BY pool IS NULL, state) AS kinds`

func (c *campaign) awaitMoves(ctx context.Context, d dice) error {
	return await(ctx, func() error {
		live, err := c.liveMoves(ctx, d)
		if err != nil || len(live) > 0 {
			return errors.Join(err, fmt.Errorf("nobody finishes %v", live))
		}
		// A command's outcome does not tell: a relay may have adopted its move.
		var ended string
		if err = c.sql(ctx, control, endedMoves, &ended); err == nil {
			c.notef("moves: %s", ended)
		}
		return err
	})
}

// move is one step of the operator. What it leaves unfinished, the relays must adopt.
func (c *campaign) move(ctx context.Context, d dice) error {
	began := time.Now()
	c.count(movesOrdered)
	order := func(verb string, args ...string) (moved move, err error) {
		err = c.operator.try(ctx, d, call{verb: verb, args: args, result: &moved, expected: moveRefusals})
		c.notef("%s %v: %s", verb, args, outcome(err))
		return moved, err
	}
	var err error
	switch roll, shard := d.IntN(100), pick(d, shards); {
	case roll < 50:
		id := pick(d, c.pools).id
		var onNear struct{ Pools []struct{ ID ports.PoolID } }
		if c.operator.try(ctx, d, call{verb: "shard pools", args: []string{near}, result: &onNear}) == nil {
			if shard = near; slices.Contains(onNear.Pools, struct{ ID ports.PoolID }{id}) {
				shard = far
			}
		}
		var moved move
		if moved, err = order("move pool", id.String(), shard); err == nil && d.chance(50) {
			_, _ = order("move cleanup", moved.ID)
		}
	case roll < 85:
		const span = ports.BucketCount / 4
		first := d.IntN(ports.BucketCount - span + 1)
		_, err = order("move bucket", fmt.Sprint(first, "-", first+span-1), shard)
	case roll < 93:
		_, err = order("shard rebalance")
	default:
		_, err = order("shard evacuate", shard)
		if err := c.operator.insist(ctx, d, call{verb: "shard register", args: []string{shard}}); err != nil {
			return err
		}
	}
	if err != nil && d.chance(50) {
		if live, _ := c.liveMoves(ctx, d); len(live) > 0 {
			_, _ = order(pick(d, []string{"move cancel", "move resume"}), pick(d, live).ID)
		}
	}
	c.front.replayAround(ctx, "after a move", began)
	return nil
}
