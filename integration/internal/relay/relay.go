// Package relay passes TCP connections on over loopback, and fails as a network does.
package relay

import (
	"net"
	"net/netip"
	"regexp"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/port"
)

// Fault is how a relay fails. What it holds back arrives when the fault ends, as TCP would send it again.
type Fault uint8

// The faults.
const (
	None Fault = 0
	// HoldRequests holds back what the caller sends, and HoldReplies what the target does.
	HoldRequests Fault = 1
	HoldReplies  Fault = 2
	BlackHole          = HoldRequests | HoldReplies
	// Cut closes the connections, and each new one.
	Cut Fault = 4
	// Slow passes 2 MB a second each way, on each connection.
	Slow Fault = 8
)

// Relay listens on a port of its own.
type Relay struct {
	port     *port.Port
	listener net.Listener
	target   netip.AddrPort
	caller   *regexp.Regexp

	mu      sync.Mutex
	changed *sync.Cond
	fault   Fault
	faults  map[string]Fault // by caller
	links   map[*link]struct{}
}

// link is one connection. The relay's lock guards all but the sockets.
type link struct {
	near, far        net.Conn
	caller           string
	stranded, closed bool
	held             [BlackHole][]byte // by HoldRequests or HoldReplies
}

// Start relays to target. If caller is not nil, its first group finds who is calling in what a connection sends.
func Start(target netip.AddrPort, caller *regexp.Regexp) (*Relay, error) {
	p, err := port.Reserve()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", p.V4().String())
	if err != nil {
		p.Release()
		return nil, err
	}
	r := &Relay{port: p, listener: listener, target: target, caller: caller, faults: map[string]Fault{}, links: map[*link]struct{}{}}
	r.changed = sync.NewCond(&r.mu)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(near)
		}
	}()
	return r, nil
}

// Addr is where to call.
func (r *Relay) Addr() netip.AddrPort { return r.port.V4() }

// Set replaces the fault of all connections, present and future.
func (r *Relay) Set(fault Fault) { r.change(func() { r.fault = fault }) }

// SetFor replaces the fault of one caller's connections.
func (r *Relay) SetFor(caller string, fault Fault) { r.change(func() { r.faults[caller] = fault }) }

// Strand silences the present connections for good and lets new ones work, as a firewall that lost its state does.
func (r *Relay) Strand() {
	r.change(func() {
		for l := range r.links {
			l.stranded = true
		}
	})
}

// Held is the start of what HoldRequests or HoldReplies holds back on each connection.
func (r *Relay) Held(by Fault) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var held []byte
	for l := range r.links {
		held = append(held, l.held[by]...)
	}
	return string(held)
}

// Close ends the connections and frees the port.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.Set(Cut)
	r.port.Release()
}

func (r *Relay) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	for l := range r.links {
		if l.closed || r.faultOf(l)&Cut != 0 {
			l.closed = true
			_, _ = l.near.Close(), l.far.Close()
			delete(r.links, l)
		}
	}
	r.changed.Broadcast()
}

func (r *Relay) faultOf(l *link) Fault {
	fault := r.fault | r.faults[l.caller]
	if l.stranded {
		fault |= BlackHole
	}
	return fault
}

func (r *Relay) serve(near net.Conn) {
	far, err := net.Dial("tcp", r.target.String())
	if err != nil {
		_ = near.Close()
		return
	}
	l := &link{near: near, far: far}
	r.change(func() { r.links[l] = struct{}{} })
	go r.pump(l, far, near, HoldReplies)
	r.pump(l, near, far, HoldRequests)
}

func (r *Relay) pump(l *link, from, to net.Conn, heldBy Fault) {
	defer r.change(func() { l.closed = true })
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		fault := r.admit(l, buffer[:n], heldBy)
		if fault&Cut != 0 {
			return
		}
		if fault&Slow != 0 {
			time.Sleep(time.Duration(n) * time.Second / 2e6)
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// admit waits until data, or the end of the stream, is no longer held, and returns the fault then.
func (r *Relay) admit(l *link, data []byte, heldBy Fault) Fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.held[heldBy] = data
	defer func() { l.held[heldBy] = nil }()
	if heldBy == HoldRequests && r.caller != nil && l.caller == "" {
		if found := r.caller.FindSubmatch(data); found != nil {
			l.caller = string(found[1])
		}
	}
	for !l.closed && r.faultOf(l)&heldBy != 0 {
		r.changed.Wait()
	}
	if l.closed {
		return Cut
	}
	return r.faultOf(l)
}
