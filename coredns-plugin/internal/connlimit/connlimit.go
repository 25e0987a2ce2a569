// Package connlimit bounds the open connections of a socket. At the limit, the address that holds the most loses the one
// that it has left unused the longest. So a client that hoards connections pushes out only its own.
package connlimit

import (
	"io"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// Table is the open connections of one socket. It is safe for concurrent use.
type Table struct {
	Limit int

	mu       sync.Mutex
	bySource map[netip.Addr]map[*Conn]struct{}
	count    int
}

// Conn is a connection's place in a Table.
type Conn struct {
	Source netip.Addr

	socket   io.Closer
	lastUsed atomic.Int64
	gone     chan struct{}
}

// Touch notes that the connection is in use.
func (c *Conn) Touch() { c.lastUsed.Store(time.Now().UnixNano()) }

// Gone is closed when the connection has lost its place.
func (c *Conn) Gone() <-chan struct{} { return c.gone }

// Add gives a connection a place. evicted is the one that was closed to make room, or nil. Closing socket must never block,
// so it is the one below any TLS.
func (t *Table) Add(socket io.Closer, source netip.Addr) (added, evicted *Conn) {
	added = &Conn{Source: source, socket: socket, gone: make(chan struct{})}
	added.Touch()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count >= t.Limit {
		evicted = t.victim()
		t.forget(evicted)
		_ = evicted.socket.Close()
	}
	if t.bySource == nil {
		t.bySource = map[netip.Addr]map[*Conn]struct{}{}
	}
	if t.bySource[source] == nil {
		t.bySource[source] = map[*Conn]struct{}{}
	}
	t.bySource[source][added] = struct{}{}
	t.count++
	return added, evicted
}

func (t *Table) victim() (victim *Conn) {
	most := 0
	for _, own := range t.bySource {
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

// Remove gives up the place of a connection, if it still has one.
func (t *Table) Remove(c *Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(c)
}

func (t *Table) forget(c *Conn) {
	own := t.bySource[c.Source]
	if _, ok := own[c]; !ok {
		return
	}
	t.count--
	close(c.gone)
	delete(own, c)
	if len(own) == 0 {
		delete(t.bySource, c.Source)
	}
}

// CloseAll closes every connection that has a place.
func (t *Table) CloseAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range t.bySource {
		for c := range own {
			t.forget(c)
			_ = c.socket.Close()
		}
	}
}
