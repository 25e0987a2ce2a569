package listener

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Backend is what the sockets serve. One is made for each reading of the Corefile. In a reload, the new one is opened
// while the old one still serves; then either it is activated and the old one closed, or it is closed itself.
type Backend interface {
	// Open does all that can fail, and disturbs nothing that is running.
	Open() error
	Activate()
	Close()

	// Admit sees each well-formed request before the plugin chain does. sig is nil for an unsigned one, and the signer
	// then is too. The request goes down the chain, with the returned context, unless the signer rejects it.
	Admit(ctx context.Context, m *wire.Message, sig *tsig.Signature, source netip.Addr) (context.Context, *tsig.Signer)

	// Find returns the zone that the plugin would answer an unsigned query from, or nil. It must not block, or keep name.
	Find(name dnsname.Name, source netip.Addr) *zone.Zone

	// BeginUpdate does what Admit and the plugin would do with a signed update, if that needs no wait for news of its
	// key. It then calls done once, on any goroutine. It must not block, and leaves no trace if it returns false.
	BeginUpdate(m *wire.Message, sig *tsig.Signature, source netip.Addr, done func(signer *tsig.Signer, rcode int)) bool
}

// socket is a bound address. It outlives reloads, so that none drops a packet or a connection.
type socket interface {
	// serve sends all further requests to r.
	serve(r *route)
	close()
}

// process is the state that passes from one Caddy instance to the next. Caddy has no place for it but a global.
var process struct {
	held    atomic.Bool
	parsing atomic.Pointer[generation]

	mu               sync.Mutex
	current, pending *generation
	reloading        bool
	sockets          map[endpoint]socket
}

// Hold tells the package that main does not return when CoreDNS has no listener of its own.
func Hold() { process.held.Store(true) }

// hook ties g to its Caddy instance. An instance that fails to start is told nothing, so it is the one before it that
// ends a reload: through OnShutdown if the reload worked, and through OnRestartFailed if not.
func (g *generation) hook(c *caddy.Controller) {
	locked := func(fn func() error) func() error {
		return func() error {
			process.mu.Lock()
			defer process.mu.Unlock()
			return fn()
		}
	}
	c.OnStartup(locked(func() error {
		if err := g.prepare(); err != nil {
			return fmt.Errorf("plugin/tenantzone: %w", err)
		}
		if process.pending = g; !process.reloading {
			promote()
		}
		return nil
	}))
	c.OnRestart(locked(func() error {
		process.reloading = true
		return nil
	}))
	c.OnRestartFailed(locked(func() error {
		if process.pending != nil {
			process.pending.backend.Close()
		}
		process.pending, process.reloading = nil, false
		closeUnused()
		return nil
	}))
	c.OnShutdown(locked(func() error {
		if process.current == g {
			promote()
		}
		return nil
	}))
}

func (g *generation) prepare() error {
	if err := g.backend.Open(); err != nil {
		return err
	}
	if process.sockets == nil {
		process.sockets = map[endpoint]socket{}
	}
	for e := range g.routes {
		if process.sockets[e] != nil {
			continue
		}
		s, err := listen(e)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w: stop what holds the address, or use bind; if it is this server, restart instead of reloading", err)
		}
		if err != nil {
			closeUnused()
			g.backend.Close()
			return err
		}
		process.sockets[e] = s
	}
	return nil
}

// listen binds without SO_REUSEPORT, so that no other socket can take a share of the traffic.
func listen(e endpoint) (socket, error) {
	if e.network == "udp" {
		return listenUDP(e.address)
	}
	return listenTCP(e.address)
}

// promote puts the pending generation, which may be none, in the place of the current one.
func promote() {
	old, g := process.current, process.pending
	process.current, process.pending, process.reloading = g, nil, false
	if g != nil {
		g.backend.Activate()
		for e, r := range g.routes {
			process.sockets[e].serve(r)
			if e.network == "tcp" && !dnsserver.Quiet && (old == nil || old.routes[e] == nil) {
				log.Infof("listening on %s", r.server.Address())
			}
			if e.network == "udp" {
				r.tellLanes()
			}
		}
	}
	closeUnused()
	if old != nil {
		old.backend.Close()
	}
}

func closeUnused() {
	for e, s := range process.sockets {
		if process.current == nil || process.current.routes[e] == nil {
			s.close()
			delete(process.sockets, e)
		}
	}
}
