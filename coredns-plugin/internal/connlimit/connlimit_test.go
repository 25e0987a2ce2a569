package connlimit

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

// closer is a connection that only notes being closed.
type closer struct{ closed *bool }

func (c closer) Close() error { *c.closed = true; return nil }

func TestAClientThatHoardsConnectionsLosesItsOwn(t *testing.T) {
	table := Table{Limit: 3}
	closed := make([]bool, 5)
	for id, source := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.2", "127.0.0.2", "127.0.0.3"} {
		c, _ := table.Add(closer{&closed[id]}, netip.MustParseAddr(source))
		c.lastUsed.Store(int64(id))
	}
	assert.Equal(t, []bool{false, true, true, false, false}, closed)
}
