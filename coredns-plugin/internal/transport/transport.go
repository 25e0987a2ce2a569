// Package transport owns the sockets and the connections. It bounds the memory that requests take, lets addresses take
// turns, has each signature checked, and then hands the request to the server and plugin chain that CoreDNS would have
// used. Each request is offered to the fast path first.
package transport

import (
	"crypto/tls"

	"github.com/coredns/coredns/core/dnsserver"
	clog "github.com/coredns/coredns/plugin/pkg/log"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
)

var log = clog.NewWithPlugin("tenantzone")

// Route is where a socket's requests go. It never changes: a reload makes a new one.
type Route struct {
	Server  *dnsserver.Server
	Backend dnsrequest.Backend
	Guard   guard.Guard
	// TLS is nil but for a tls:// address.
	TLS *tls.Config
	// Blocks says which names the fast path may serve.
	Blocks []fastpath.Block
}

// paths lets a reload switch both paths with one write.
type paths struct {
	chain *Route
	fast  *fastpath.Route
}

// paths returns what a socket needs of the route. stream is true for TCP and TLS.
func (r *Route) paths(stream bool) *paths {
	fast := &fastpath.Route{Address: r.Server.Address(), Stream: stream, Backend: r.Backend, Guard: r.Guard, Blocks: r.Blocks}
	return &paths{chain: r, fast: fast}
}

// Socket is a bound address. It outlives reloads, so that none drops a packet or a connection.
type Socket interface {
	// Serve sends all further requests to r. The first call starts reading.
	Serve(r *Route)
	Close()
}

// Listen binds an address of the network "udp" or "tcp". It does so without SO_REUSEPORT, so that no other socket can
// take a share of the traffic.
func Listen(network, address string) (Socket, error) {
	if network == "udp" {
		return listenUDP(address)
	}
	return listenTCP(address)
}
