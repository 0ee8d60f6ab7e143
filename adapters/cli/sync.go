package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type syncCommand struct {
	Background bool `hidden:"" help:"Print nothing, and leave it to any process that syncs unasked already."`
}

// AutoSync syncs without being asked to, in one process of a home at a time.
type AutoSync interface {
	// Start starts a process that calls Run, if a sync is due. It uses no network.
	Start(ctx context.Context) error
	Run(ctx context.Context, device *replica.Device) error
}

type syncedPool struct {
	poolJSON
	Pushed int64    `json:"pushed"`
	Pulled int64    `json:"pulled"`
	Healed bool     `json:"healed,omitempty"`
	Error  *problem `json:"error,omitempty"`
}

func syncedPoolOf(result replica.Result) syncedPool {
	shown := syncedPool{poolJSON: poolOf(result.Summary), Pushed: result.Pushed, Pulled: result.Pulled, Healed: result.Healed}
	if result.Err != nil {
		shown.Error = new(problemOf(result.Err))
	}
	return shown
}

func (c syncCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device, auto AutoSync) error {
	if c.Background {
		return auto.Run(ctx, device)
	}
	results, err := runSync(ctx, terminal, device)
	if err != nil {
		return err
	}
	shown := struct {
		Pushed int64        `json:"pushed"`
		Pulled int64        `json:"pulled"`
		Pools  []syncedPool `json:"pools"`
		Error  *problem     `json:"error,omitempty"`
	}{Pools: []syncedPool{}}
	for _, result := range results {
		shown.Pushed, shown.Pulled = shown.Pushed+result.Pushed, shown.Pulled+result.Pulled
		shown.Pools = append(shown.Pools, syncedPoolOf(result))
	}
	failure := syncFailure(results)
	if failure != nil {
		shown.Error = new(problemOf(failure))
	}
	if err := terminal.print(shown, func(p *page) { describeSync(p, results, shown.Pulled, failure != nil) }); err != nil || failure == nil {
		return err
	}
	return printedResult{failure}
}

// syncFailure says "try again" only if that could mend everything.
func syncFailure(results []replica.Result) error {
	failed := slices.DeleteFunc(slices.Clone(results), func(result replica.Result) bool { return result.Err == nil })
	if len(failed) == 0 {
		return nil
	}
	lasting := slices.IndexFunc(failed, func(result replica.Result) bool { return !ports.Classify(result.Err).Kind.Retryable() })
	return poolFailure(failed[max(lasting, 0)])
}

func describeSync(p *page, results []replica.Result, pulled int64, failed bool) {
	waiting := false
	for _, result := range results {
		for _, newcomer := range result.Admitted {
			p.linef("%s", joined(newcomer, result.Summary))
		}
		if result.Healed {
			p.linef("%s: the relay was rolled back or replaced; this device gave it what it had lost", result.Handle)
		}
		switch counts := fmt.Sprintf("pushed %d, pulled %d", result.Pushed, result.Pulled); {
		case result.Err != nil:
			p.linef("%s: failed [%s]; %s, %d in the outbox", result.Handle, ports.Classify(result.Err).Code, counts, result.Outbox)
		case result.State == ports.ReplicaJoining:
			p.linef("%s: waiting for the inviting device to sync", result.Handle)
			waiting = true
		default:
			p.linef("%s: %s", result.Handle, counts)
		}
	}
	switch {
	case len(results) == 0:
		noPools(p)
	case failed:
		p.next("See each problem and its remedy:", "tarn status")
	case waiting:
		p.next("Once it has, run this again:", "tarn sync")
	case pulled > 0:
		p.next("Search what came in:", `tarn recall search "QUESTION"`)
	default:
		p.next("See where things stand:", "tarn status")
	}
}

// runSync syncs behind a progress bar, and warns of what the sync went past.
func runSync(ctx context.Context, terminal *Terminal, device *replica.Device, only ...ports.PoolID) ([]replica.Result, error) {
	progress, clearBar := terminal.progress("Syncing")
	results, err := device.Sync(ctx, progress, only...)
	clearBar()
	for _, result := range results {
		for _, warning := range result.Warnings() {
			terminal.notef("warning: pool %s: %s [%s]", result.Handle, warning, warning.Code)
		}
	}
	return results, err
}

func poolFailure(result replica.Result) error {
	return fmt.Errorf("pool %s: %w", result.Handle, result.Err)
}
