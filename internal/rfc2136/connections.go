package rfc2136

import (
	"net"
	"sync"
)

// Connections keeps TCP connections open between one read and the next. A connection for each read would use up the
// machine's ports, since a closed one keeps its port for a minute. It never has more than were in use at one time.
//
// The zero value is ready, and a nil one keeps nothing. It is safe for concurrent use.
type Connections struct {
	mu   sync.Mutex
	idle map[string][]net.Conn
}

// take returns nil if no connection to the server is idle.
func (c *Connections) take(server string) net.Conn {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[server]
	if len(idle) == 0 {
		return nil
	}
	c.idle[server] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (c *Connections) keep(server string, conn net.Conn) {
	if c == nil {
		conn.Close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == nil {
		c.idle = map[string][]net.Conn{}
	}
	c.idle[server] = append(c.idle[server], conn)
}

// Close closes the idle connections.
func (c *Connections) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, idle := range c.idle {
		for _, conn := range idle {
			conn.Close()
		}
	}
	c.idle = nil
}
