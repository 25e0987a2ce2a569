package transport

import (
	"net/netip"
	"sync"
)

// connections bounds the open connections of a socket. At the limit, the address that holds the most loses the one that
// it has left unused the longest. So a client that hoards connections pushes out only its own.
type connections struct {
	limit int

	mu       sync.Mutex
	bySource map[netip.Addr]map[*connection]struct{}
	count    int
}

func (cs *connections) add(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.count >= cs.limit {
		victim := cs.victim()
		cs.forget(victim)
		_ = victim.socket.Close()
		closedConnections.report(victim.source)
	}
	if cs.bySource == nil {
		cs.bySource = map[netip.Addr]map[*connection]struct{}{}
	}
	if cs.bySource[c.source] == nil {
		cs.bySource[c.source] = map[*connection]struct{}{}
	}
	cs.bySource[c.source][c] = struct{}{}
	cs.count++
	c.gone = make(chan struct{})
}

func (cs *connections) victim() (victim *connection) {
	most := 0
	for _, own := range cs.bySource {
		if len(own) < most {
			continue
		}
		if len(own) > most {
			most = len(own)
			victim = nil
		}
		for c := range own {
			if victim == nil || c.lastUsed.Load() < victim.lastUsed.Load() {
				victim = c
			}
		}
	}
	return victim
}

func (cs *connections) remove(c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.forget(c)
}

func (cs *connections) forget(c *connection) {
	own := cs.bySource[c.source]
	if _, ok := own[c]; !ok {
		return
	}
	cs.count--
	close(c.gone)
	delete(own, c)
	if len(own) == 0 {
		delete(cs.bySource, c.source)
	}
}

func (cs *connections) closeAll() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, own := range cs.bySource {
		for c := range own {
			cs.forget(c)
			_ = c.socket.Close()
		}
	}
}
