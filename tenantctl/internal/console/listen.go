package console

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/net/netutil"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/login"
)

const (
	maxConnections          = 1024
	maxConnectionsPerSource = 128
)

// listenOnLoopback takes one port on 127.0.0.1 and, if the machine has it, on ::1. A browser tries both for a name
// under .localhost, so another user who had the second would get the cookie.
func listenOnLoopback(ctx context.Context, port uint16) ([]net.Listener, error) {
	listen := func(address netip.Addr, port uint16) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(address, port).String())
	}
	for tries := 1; ; tries++ {
		v4, err := listen(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
		if err != nil {
			return nil, fault.Usage("%w: give another --port", err)
		}
		v6, err := listen(netip.IPv6Loopback(), addressOf(v4.Addr().String()).Port())
		if err == nil {
			return []net.Listener{limitConnections(v4, maxConnections), limitConnections(v6, maxConnections)}, nil
		}
		if !errors.Is(err, platform.ErrAddressInUse) {
			return []net.Listener{limitConnections(v4, maxConnections)}, nil
		}
		_ = v4.Close()
		if port != 0 || tries == 10 {
			return nil, fault.Usage("%w: give another --port", err)
		}
	}
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

// addressOf reads the address of a TCP socket, which is always well formed.
func addressOf(text string) netip.AddrPort {
	address, _ := netip.ParseAddrPort(text)
	return address
}

// limitConnections bounds the open connections, and keeps one source from taking them all.
func limitConnections(listener net.Listener, perSource int) net.Listener {
	return &sourceLimiter{Listener: netutil.LimitListener(listener, maxConnections), most: perSource, open: map[netip.Prefix]int{}}
}

type sourceLimiter struct {
	net.Listener
	most int

	mu   sync.Mutex
	open map[netip.Prefix]int
}

func (l *sourceLimiter) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		source := login.Source(addressOf(conn.RemoteAddr().String()).Addr())
		counted := &countedConn{Conn: conn, release: sync.OnceFunc(func() { l.count(source, -1) })}
		if l.count(source, +1) <= l.most {
			return counted, nil
		}
		_ = counted.Close()
	}
}

func (l *sourceLimiter) count(source netip.Prefix, change int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[source] += change
	if l.open[source] == 0 {
		delete(l.open, source)
	}
	return l.open[source]
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
