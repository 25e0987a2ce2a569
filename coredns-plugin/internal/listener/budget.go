package listener

import (
	"net/netip"
	"sync"
)

// budget bounds the requests in hand. No address gets more than it leaves free, so one that floods holds at most half,
// and the others still find room.
type budget struct {
	mu   sync.Mutex
	free int
	held map[netip.Addr]int
}

func newBudget(size int) *budget { return &budget{free: size, held: map[netip.Addr]int{}} }

// take reports whether the request may go on. If so, the caller must release the same cost.
func (b *budget) take(source netip.Addr, cost int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held[source]+cost > b.free-cost {
		return false
	}
	b.free -= cost
	b.held[source] += cost
	return true
}

func (b *budget) release(source netip.Addr, cost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += cost
	if b.held[source] -= cost; b.held[source] == 0 {
		delete(b.held, source)
	}
}
