package transport

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

// closer is a connection that only notes being closed.
type closer struct {
	net.Conn
	closed *bool
}

func (c closer) Close() error { *c.closed = true; return nil }

func TestAClientThatHoardsConnectionsLosesItsOwn(t *testing.T) {
	cs := connections{limit: 3}
	closed := make([]bool, 5)
	for id, source := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.2", "127.0.0.2", "127.0.0.3"} {
		c := &connection{socket: closer{closed: &closed[id]}, source: netip.MustParseAddr(source)}
		c.lastUsed.Store(int64(id))
		cs.add(c)
	}
	assert.Equal(t, []bool{false, true, true, false, false}, closed)
}
