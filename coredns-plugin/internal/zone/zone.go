// Package zone holds the records of one zone, and answers questions from them. A Zone never changes: an Edit makes the
// next one, which shares all that it did not touch. So readers need no lock, and a change costs what it changes.
package zone

import (
	"iter"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/packedmap"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Zone is one version of a zone.
type Zone struct {
	apex     dnsname.Name
	names    packedmap.Map // the tenant's records: see indexed
	apexNode Node          // a copy of those at the apex, since every look-up starts there
	proofs   *proofs       // nil unless the zone has a Signing
	head     Head
	usage    Usage
	expiries packedmap.Map // the names that have a leased record: see expiryKey
}

// New returns a zone that has only its head.
func New(apex dnsname.Name, head Head) *Zone { return &Zone{apex: apex, head: head} }

// Apex is the zone's name.
func (z *Zone) Apex() dnsname.Name { return z.apex }

// Head is the SOA and the apex NS set.
func (z *Zone) Head() Head { return z.head }

// Usage counts the tenant's records, so not the head.
func (z *Zone) Usage() Usage { return z.usage }

// Node returns the tenant's records at a name within the zone.
func (z *Zone) Node(name dnsname.Name) Node { return z.at(name).node() }

// Set returns the records of one type at exactly this name, which must be within the zone.
func (z *Zone) Set(name dnsname.Name, rrtype uint16) Set {
	if z.InHead(name, rrtype) {
		return Node(z.head).Set(rrtype)
	}
	return z.Node(name).Set(rrtype)
}

// InHead reports whether a set belongs to the head.
func (z *Zone) InHead(name dnsname.Name, rrtype uint16) bool {
	return name == z.apex && (rrtype == dns.TypeSOA || rrtype == dns.TypeNS)
}

// InUse reports whether a name within the zone has a record of its own (RFC 2136 §2.4.4).
func (z *Zone) InUse(name dnsname.Name) bool { return name == z.apex || z.Node(name) != "" }

// Nodes yields the tenant's records, name by name, parents first.
func (z *Zone) Nodes() iter.Seq2[dnsname.Name, Node] { return z.NodesFrom(z.apex) }

// NodesFrom is Nodes from a name on. The names below one follow it directly.
func (z *Zone) NodesFrom(first dnsname.Name) iter.Seq2[dnsname.Name, Node] {
	return func(yield func(dnsname.Name, Node) bool) {
		for e := range z.names.From(string(first[len(z.apex):])) {
			if !yield(z.apex+dnsname.Name(e.Key), indexed(e.Value).node()) {
				return
			}
		}
	}
}

// SOA is the zone's SOA record under any serial.
func (z *Zone) SOA(serial uint32) RR {
	soa := Node(z.head.WithSerial(serial)).Set(dns.TypeSOA)
	return RR{z.apex, dns.TypeSOA, soa.TTL, soa.First()}
}

// Transfer yields the records in the order of a full transfer: the SOA, all others, and the SOA again (RFC 5936 §2.2).
func (z *Zone) Transfer() iter.Seq[RR] {
	return func(yield func(RR) bool) {
		each := func(name dnsname.Name, n Node) bool {
			for rr := range n.Records(name) {
				if !yield(rr) {
					return false
				}
			}
			return true
		}
		soa := z.SOA(z.head.Serial())
		if !yield(soa) || !each(z.apex, Node(z.head).withoutSOA()) {
			return
		}
		for name, n := range z.Nodes() {
			if !each(name, n) {
				return
			}
		}
		for rr := range z.visibleProofs {
			if !yield(rr) {
				return
			}
		}
		yield(soa)
	}
}

// Records yields every record of a node under its name.
func (n Node) Records(name dnsname.Name) iter.Seq[RR] {
	return func(yield func(RR) bool) {
		for set := range n.Sets() {
			for r := range set.Records() {
				if !yield(RR{name, set.Type, set.TTL, r.Data}) {
					return
				}
			}
		}
	}
}
