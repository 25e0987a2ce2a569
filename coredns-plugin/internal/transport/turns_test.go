package transport

import (
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var loud, quiet = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func TestAddressesTakeTurns(t *testing.T) {
	var all turns
	require.True(t, all.join(loud, nil))
	var order []int
	for i, source := range []netip.Addr{loud, loud, loud, loud, quiet, quiet} {
		require.False(t, all.join(source, func() { order = append(order, i) }))
	}
	for all.taken {
		all.handOn()
	}
	assert.Equal(t, []int{0, 4, 1, 5, 2, 3}, order)
	assert.Empty(t, all.waiting)
}

func TestARequestThatBlocksKeepsNoOtherFromItsTurn(t *testing.T) {
	var all turns
	var begun sync.WaitGroup
	block := func() {
		begun.Done()
		<-t.Context().Done()
	}
	for range 500 {
		begun.Add(2)
		all.start(loud, block)
		go func() {
			all.await(loud)
			block()
		}()
	}
	begun.Wait()
	assert.True(t, all.join(quiet, nil))
}
