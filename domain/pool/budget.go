package pool

import (
	"sync"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// These bound the relay's memory, whatever its devices send or ask for. A device
// has room for the largest request, and cannot take everyone's.
const (
	deviceShare = wire.MaxRequestBytes
	budgetBytes = 3 * deviceShare
)

// A budget counts the bytes of the bodies, or the pages, that are under way.
type budget struct {
	mu       sync.Mutex
	total    int64
	byDevice map[ports.PublicKey]int64
}

func newBudget() *budget { return &budget{byDevice: map[ports.PublicKey]int64{}} }

func (b *budget) reserve(device ports.PublicKey, bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total+bytes > budgetBytes || b.byDevice[device]+bytes > deviceShare {
		return false
	}
	b.total += bytes
	b.byDevice[device] += bytes
	return true
}

func (b *budget) release(device ports.PublicKey, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= bytes
	if b.byDevice[device] -= bytes; b.byDevice[device] == 0 {
		delete(b.byDevice, device)
	}
}
