package cli

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type repairCommand struct{}

func (repairCommand) Run(ctx context.Context, terminal *Terminal, keeper *memory.Keeper, device *replica.Device) error {
	corrected, err := keeper.Rebuild(ctx)
	if err != nil {
		return err
	}
	results, err := runSync(ctx, terminal, device)
	if err != nil {
		return err
	}
	switched := []ports.PoolID{}
	for i, result := range results {
		if !errors.Is(result.Err, replica.ErrFork) {
			continue
		}
		dropped, err := device.SwitchBranch(ctx, result.Pool)
		if results[i].Err = err; err != nil {
			continue
		}
		switched = append(switched, result.Pool)
		terminal.notef("warning: pool %s now has the relay's list of members, in place of this device's last changes (%d); check `tarn pool members %[1]s`", result.Handle, dropped)
		again, err := runSync(ctx, terminal, device, result.Pool)
		if err != nil {
			return err
		}
		copy(results[i:], again)
	}
	for i, result := range results {
		if result.Err != nil || result.Quarantined == 0 {
			continue
		}
		abandoned, err := device.Abandon(ctx, result.Pool)
		if err != nil {
			return err
		}
		results[i].Quarantined -= int64(abandoned)
	}
	shown := struct {
		Corrected int            `json:"corrected"`
		Switched  []ports.PoolID `json:"switched"`
		Pools     []syncedPool   `json:"pools"`
	}{corrected, switched, ports.Map(results, syncedPoolOf)}
	failure := syncFailure(results)
	if err := terminal.print(shown, func(p *page) {
		p.linef("Rebuilt the search index. Memories whose state was corrected: %d.", corrected)
		if len(results) > 0 {
			describeSync(p, results, 0, failure != nil)
		}
	}); err != nil || failure == nil {
		return err
	}
	return printedResult{failure}
}
