package caddyhook

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/transport"
)

// Backend is what the sockets serve. One is made for each reading of the Corefile. In a reload, the new one is opened
// while the old one still serves; then either it is activated and the old one closed, or it is closed itself.
type Backend interface {
	// Open does all that can fail, and disturbs nothing that is running.
	Open() error
	Activate()
	Close()

	dnsrequest.Backend
}

// process is the state that passes from one Caddy instance to the next. Caddy has no place for it but a global.
var process struct {
	mainStays atomic.Bool                // see Hold
	parsing   atomic.Pointer[generation] // whose Corefile is being read

	mu               sync.Mutex
	current, pending *generation
	reloading        bool
	sockets          map[endpoint]transport.Socket
}

// Hold tells the package that main does not return when CoreDNS has no listener of its own.
func Hold() { process.mainStays.Store(true) }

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
		process.pending = g
		if !process.reloading {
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
		process.pending = nil
		process.reloading = false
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

// prepare opens the backend and binds the new addresses, while the current generation still serves.
func (g *generation) prepare() error {
	if err := g.backend.Open(); err != nil {
		return err
	}
	if process.sockets == nil {
		process.sockets = map[endpoint]transport.Socket{}
	}
	for e := range g.routes {
		if process.sockets[e] != nil {
			continue
		}
		s, err := transport.Listen(e.network, e.address)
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

// promote puts the pending generation, which may be none, in the place of the current one.
func promote() {
	old, g := process.current, process.pending
	process.current = g
	process.pending = nil
	process.reloading = false
	if g != nil {
		g.backend.Activate()
		for e, r := range g.routes {
			process.sockets[e].Serve(r)
			if e.network == "tcp" && !dnsserver.Quiet && (old == nil || old.routes[e] == nil) {
				log.Infof("listening on %s", r.Server.Address())
			}
			if e.network == "tcp" { // Every route has such a socket.
				logObstacles(r)
			}
		}
	}
	closeUnused()
	if g == nil { // The process is about to end.
		output.Flush()
	}
	if old != nil {
		old.backend.Close()
	}
}

func closeUnused() {
	for e, s := range process.sockets {
		if process.current == nil || process.current.routes[e] == nil {
			s.Close()
			delete(process.sockets, e)
		}
	}
}
