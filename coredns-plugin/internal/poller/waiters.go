package poller

import (
	"net/netip"
	"sync"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A request that waits for an early poll holds memory, so the places are bounded. One that gets none is answered from what
// is known, which for a new key is BADKEY. So no client may take the places that another needs.
const (
	maxOfKey    = 128 // from one source
	maxOfSource = 256
	maxWaiting  = 1024
	// reserved is further places, of which each source may take one.
	reserved = 1024
)

// Client is who waits: a source, and the name of the key that it used, if any. Neither is proven.
type Client struct {
	Source netip.Addr
	Key    dnsname.Name
}

// waiters counts the requests that wait. The zero value has none.
type waiters struct {
	mu       sync.Mutex
	total    int
	ofSource map[netip.Addr]int
	ofKey    map[Client]int
}

// enter takes a place. It returns nil if there is none for this client.
func (w *waiters) enter(c Client) (leave func()) {
	if c.Source.Is6() { // One host has a whole /64 to send from.
		c.Source = netip.PrefixFrom(c.Source, 64).Masked().Addr()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	limit := maxWaiting
	if w.ofSource[c.Source] == 0 {
		limit += reserved
	}
	if w.total >= limit || w.ofSource[c.Source] >= maxOfSource || w.ofKey[c] >= maxOfKey {
		return nil
	}
	if w.total == 0 {
		w.ofSource, w.ofKey = map[netip.Addr]int{}, map[Client]int{}
	}
	w.count(c, +1)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.count(c, -1)
	}
}

func (w *waiters) count(c Client, n int) {
	w.total += n
	w.ofSource[c.Source] += n
	w.ofKey[c] += n
	if w.ofSource[c.Source] == 0 {
		delete(w.ofSource, c.Source)
	}
	if w.ofKey[c] == 0 {
		delete(w.ofKey, c)
	}
}
