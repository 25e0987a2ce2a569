package transport

import (
	"net/netip"
	"runtime"
	"sync"
)

// turns admits requests to the plugin chain one at a time, round-robin by source address. Without it, Go's scheduler would
// run a thousand costly requests from one address before each step of anyone else's request.
//
// A request passes the turn on as soon as it starts to run. So one more request is always ready for a free processor, the
// rest wait here, and a request that blocks in the chain delays no other. The zero value is ready for use.
type turns struct {
	mu      sync.Mutex
	taken   bool
	order   []netip.Addr // the addresses that have requests waiting
	waiting map[netip.Addr][]func()
}

// start runs serve on a new goroutine, in its turn. It does not wait.
func (t *turns) start(source netip.Addr, serve func()) {
	begin := func() {
		go func() {
			t.handOn()
			serve()
		}()
	}
	atOnce := t.join(source, begin)
	if atOnce {
		begin()
	}
}

// await returns in the caller's turn.
func (t *turns) await(source netip.Addr) {
	mine := make(chan struct{})
	atOnce := t.join(source, func() { close(mine) })
	if atOnce {
		runtime.Gosched() // so that others who are ready to run line up here
	} else {
		<-mine
	}
	t.handOn()
}

// join takes the turn if it is free. If not, wake is called when it comes.
func (t *turns) join(source netip.Addr, wake func()) (atOnce bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.taken {
		t.taken = true
		return true
	}
	if t.waiting == nil {
		t.waiting = map[netip.Addr][]func(){}
	}
	if t.waiting[source] == nil {
		t.order = append(t.order, source)
	}
	t.waiting[source] = append(t.waiting[source], wake)
	return false
}

// handOn gives the turn to the first request of the next address, which then goes to the back of the order.
func (t *turns) handOn() {
	t.mu.Lock()
	t.taken = len(t.order) > 0
	if !t.taken {
		t.mu.Unlock()
		return
	}
	source := t.order[0]
	line := t.waiting[source]
	wake := line[0]
	line[0] = nil // so that the request's memory can be collected
	t.order = t.order[1:]
	if len(line) > 1 {
		t.order = append(t.order, source)
		t.waiting[source] = line[1:]
	} else {
		delete(t.waiting, source)
	}
	t.mu.Unlock()
	wake()
}
