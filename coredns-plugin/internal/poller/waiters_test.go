package poller

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClientsThatKeepWaitingLeaveAPlaceForANewKey(t *testing.T) {
	var w waiters
	var leaves []func()
	flood := func(c Client) (admitted int) {
		for leave := w.enter(c); leave != nil; leave = w.enter(c) {
			leaves = append(leaves, leave)
			admitted++
		}
		return admitted
	}
	source := netip.MustParseAddr("192.0.2.1")
	assert.Equal(t, maxOfKey, flood(Client{source, "deleted"}))
	assert.Equal(t, maxOfKey, flood(Client{source, "new"}), "a neighbour behind the same address")
	assert.Zero(t, flood(Client{source, "third"}))

	for range 100 {
		source = source.Next()
		assert.Positive(t, flood(Client{source, "deleted"}))
	}
	assert.Equal(t, 1, flood(Client{netip.MustParseAddr("2001:db8::1"), "new"}))
	assert.Zero(t, flood(Client{netip.MustParseAddr("2001:db8::2"), "new"}))

	for _, leave := range leaves {
		leave()
	}
	assert.Zero(t, w.total+len(w.ofSource)+len(w.ofKey))
}
