package memory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMemoryIsReleasedOnceAfterEnoughWork(t *testing.T) {
	const kB, mB = 1 << 10, 1 << 20
	var watch watcher
	var now heap
	for _, second := range []struct {
		what            string
		allocates, live uint64
		due             bool
	}{
		{"a start", 60 * mB, 10 * mB, false},
		{"the pause after it", 20 * kB, 10 * mB, true},
		{"an idle poll", 20 * kB, 10 * mB, false},
		{"a flood", 80 * mB, 10 * mB, false},
		{"more of it", 2 * mB, 10 * mB, false},
		{"the pause after it", 0, 10 * mB, true},
		{"a burst that is small beside the heap", 80 * mB, 400 * mB, false},
		{"the pause after it", 0, 400 * mB, false},
		{"another", 19*mB + 500*kB, 400 * mB, false},
		{"a trickle that makes it a quarter", 600 * kB, 400 * mB, true},
	} {
		now = heap{allocated: now.allocated + second.allocates, live: second.live}
		assert.Equal(t, second.due, watch.releaseIsDue(now), second.what)
	}
}

func TestTheRuntimeCountsWhatIsAllocated(t *testing.T) {
	before := readHeap()
	assert.Len(t, Sparse(ballastSize), ballastSize)
	assert.GreaterOrEqual(t, readHeap().allocated-before.allocated, uint64(ballastSize))
}
