package pool

import (
	"sync"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// deviceShare is room for the largest request, and a third of [bodyBudget].
const deviceShare = wire.MaxRequestBytes

// uploads counts the bytes of the bodies that the relay holds or expects.
type uploads struct {
	mu       sync.Mutex
	total    int64
	byDevice map[ports.PublicKey]int64
}

func (u *uploads) reserve(device ports.PublicKey, bytes int64) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.total+bytes > bodyBudget || u.byDevice[device]+bytes > deviceShare {
		return false
	}
	u.total += bytes
	u.byDevice[device] += bytes
	return true
}

func (u *uploads) release(device ports.PublicKey, bytes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.total -= bytes
	if u.byDevice[device] -= bytes; u.byDevice[device] == 0 {
		delete(u.byDevice, device)
	}
}
