// Package fastpath serves plain queries, and ordinary UDP updates, without the plugin chain, in the batches in which they
// are read. It gives the bytes, counts and logs that the chain would give. Whatever is unusual it declines, before it has
// counted anything. It owns each reader's buffers, and each socket's updates that are under way.
package fastpath

import (
	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/standin"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

var log = clog.NewWithPlugin("tenantzone")

// MaxStreamReply is the size of the largest reply over TCP or TLS. A larger one is rare, and is left to the chain.
const MaxStreamReply = 4 << 10

// Route is what the fast path knows of one address. It never changes: a reload makes a new one.
type Route struct {
	// Address is the server's, as CoreDNS spells it in its metrics.
	Address string
	// Stream means that the requests come by TCP or TLS, where no reply is truncated or rate-limited.
	Stream  bool
	Backend dnsrequest.Backend
	Guard   guard.Guard
	// Blocks are in the order of their zones' depth, deepest first, so that the first to hold a name is the one that
	// CoreDNS would pick.
	Blocks []Block
}

// Block is one zone of a server block in the Corefile.
type Block struct {
	Zone dnsname.Name
	// Fast means that an ordinary request may skip the block's plugins.
	Fast bool
	// StandIn does the work of acl, log and dnstap for a query. It is nil if the block has none of them.
	StandIn *standin.Plugins
	// Obstacles names the plugins that must see each query, for the log.
	Obstacles string
	// These are the labels that the prometheus plugin would count under. They are empty if the block lacks that plugin.
	ZoneLabel, PluginLabel string
}

// proto is the transport as CoreDNS's plugins name it.
func (r *Route) proto() string {
	if r.Stream {
		return "tcp"
	}
	return "udp"
}

// replyLimit is the size of the largest reply to a client that takes udpSize in a datagram.
func (r *Route) replyLimit(udpSize uint16) int {
	if r.Stream {
		return MaxStreamReply
	}
	return max(dns.MinMsgSize, min(int(udpSize), datagram.MaxReply))
}

// fastBlock is queryBlock for an update, which acl, log and dnstap must see for themselves.
func (r *Route) fastBlock(name dnsname.Name) (index int, ok bool) {
	index, ok = r.queryBlock(name)
	return index, ok && r.Blocks[index].StandIn == nil
}

// queryBlock returns the index of the block that serves a name, if a query may skip that block's plugins.
func (r *Route) queryBlock(name dnsname.Name) (index int, ok bool) {
	for i := range r.Blocks {
		if name.Within(r.Blocks[i].Zone) {
			return i, r.Blocks[i].Fast
		}
	}
	return 0, false
}

// servesParent reports whether a name's block is the only one at or above it, and lies above it. Otherwise CoreDNS may give a
// DS query to another block than the name's.
func (r *Route) servesParent(index int, name dnsname.Name) bool {
	for i := range r.Blocks {
		if i != index && name.Within(r.Blocks[i].Zone) {
			return false
		}
	}
	return name != r.Blocks[index].Zone
}

// counters keeps the metrics of each block for one goroutine, so that no request has to look a series up.
type counters struct {
	route   *Route
	byBlock []*metrics.Queries
}

// of returns nil for a block that lacks the prometheus plugin.
func (c *counters) of(r *Route, index int) *metrics.Queries {
	if c.route != r {
		c.route = r
		c.byBlock = make([]*metrics.Queries, len(r.Blocks))
	}
	block := &r.Blocks[index]
	if c.byBlock[index] == nil && block.ZoneLabel != "" {
		c.byBlock[index] = metrics.NewQueries(r.Address, block.ZoneLabel, block.PluginLabel, r.proto())
	}
	return c.byBlock[index]
}
