// Package memory keeps the server's resident memory close to what it needs. It lets garbage pile up while the server is busy, which
// saves time, and gives it back to the system when the work is over.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// ballastSize spaces out the collections of a small heap, which a flood of updates would cause many times a second.
	// Nothing touches the ballast, so it is not resident.
	ballastSize = 32 << 20

	// A server that allocates less than busyBytes from one look to the next has time for a collection.
	lookEvery = time.Second
	busyBytes = 1 << 20
)

// Manage is to be called once, at the start of the process. It leaves the heap alone if the operator has set GOGC or GOMEMLIMIT.
func Manage() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	go releaseWhenIdle(Sparse(ballastSize))
}

func releaseWhenIdle(ballast []byte) {
	var watch watcher
	for {
		time.Sleep(lookEvery)
		runtime.KeepAlive(ballast)
		if watch.releaseIsDue(readHeap()) {
			// Go's runtime would keep all that the heap may grow to before its next collection.
			debug.FreeOSMemory()
		}
	}
}

// heap is in bytes: all that has ever been allocated, and what the last collection left, without the ballast.
type heap struct{ allocated, live uint64 }

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return heap{allocated: samples[0].Value.Uint64(), live: max(samples[1].Value.Uint64(), ballastSize) - ballastSize}
}

// watcher remembers heap.allocated.
type watcher struct{ atLastLook, atLastRelease uint64 }

// releaseIsDue waits for garbage in proportion to the heap, since a collection takes time in that proportion.
func (w *watcher) releaseIsDue(now heap) bool {
	busy := now.allocated-w.atLastLook >= busyBytes
	w.atLastLook = now.allocated
	if busy || now.allocated-w.atLastRelease < max(now.live/4, busyBytes) {
		return false
	}
	w.atLastRelease = now.allocated
	return true
}
