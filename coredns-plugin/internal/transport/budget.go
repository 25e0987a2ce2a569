package transport

import (
	"net/netip"
	"sync"
)

const (
	// budgetSize bounds the memory of one kind of request on one socket.
	budgetSize = 64 << 20
	// requestCost is a goroutine and its reply. byteCost allows for compression: two bytes can stand for a name of 255,
	// which is then copied a few times.
	requestCost = 16 << 10
	byteCost    = 64
)

func cost(request []byte) int { return requestCost + byteCost*len(request) }

// budget bounds the memory of the requests that are being served. No address may use more than it leaves free. So an
// address that floods the server gets at most half, and the others still find room.
type budget struct {
	mu    sync.Mutex
	free  int
	used  map[netip.Addr]int
	freed chan struct{} // closed by the next release; nil if nobody waits
}

func newBudget(size int) *budget { return &budget{free: size, used: map[netip.Addr]int{}} }

// take reports whether the request may go on. If so, the caller must release the same cost.
func (b *budget) take(source netip.Addr, cost int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.takeLocked(source, cost)
}

// await is take for a request that can wait for room. It gives up when gone is closed.
func (b *budget) await(source netip.Addr, cost int, gone <-chan struct{}) bool {
	for {
		b.mu.Lock()
		taken := b.takeLocked(source, cost)
		if !taken && b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		if taken {
			return true
		}
		select {
		case <-freed:
		case <-gone:
			return false
		}
	}
}

func (b *budget) takeLocked(source netip.Addr, cost int) bool {
	if b.used[source]+cost > b.free-cost {
		return false
	}
	b.free -= cost
	b.used[source] += cost
	return true
}

func (b *budget) release(source netip.Addr, cost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += cost
	b.used[source] -= cost
	if b.used[source] == 0 {
		delete(b.used, source)
	}
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
