package zone

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
)

// maxAliases bounds a chain of CNAMEs and DNAMEs. A resolver goes on from where the answer stops.
const maxAliases = 16

// Entry is a set under the name that it is answered by.
type Entry struct {
	Owner dnsname.Name
	Set   Set
}

// Answer is the content of a response.
type Answer struct {
	Rcode         int
	Authoritative bool

	Answer, Authority, Additional []Entry
}

// Lookup answers a question about a name within the zone (RFC 1034 §4.3.2).
func (z *Zone) Lookup(name dnsname.Name, qtype uint16) Answer {
	a := Answer{Authoritative: true}
	for range maxAliases {
		target, follow := z.step(&a, name, qtype)
		seen := func(e Entry) bool { return e.Owner == target && e.Set.Type == dns.TypeCNAME }
		if !follow || !target.Within(z.apex) || slices.ContainsFunc(a.Answer, seen) {
			break
		}
		name = target
	}
	return a
}

// step walks from the apex down to name and adds what it finds. It returns the target if that is an alias to follow.
func (z *Zone) step(a *Answer, name dnsname.Name, qtype uint16) (target dnsname.Name, follow bool) {
	at, node := z.apex, z.Node(z.apex)
	for at != name {
		if dname := node.Set(dns.TypeDNAME); dname.Exists() {
			return redirect(a, Entry{at, dname}, name, qtype)
		}
		child := name.Toward(at)
		var exists bool
		if node, exists = z.find(child); !exists {
			// at is the closest encloser, and only its own wildcard applies (RFC 4592 §3.3.1).
			if node, exists = z.find(at.Wildcard()); !exists {
				a.Rcode = dns.RcodeNameError // of the chain's last name (RFC 6604 §3)
				a.Authority = append(a.Authority, Entry{z.apex, z.head.negativeSOA()})
				return dnsname.Root, false
			}
			break
		}
		at = child
		// The DS set is the parent's (RFC 4035 §3.1.4.1).
		if ns := node.Set(dns.TypeNS); ns.Exists() && (at != name || qtype != dns.TypeDS) {
			z.refer(a, Entry{at, ns})
			return dnsname.Root, false
		}
	}

	if set := z.pick(name, node, qtype); set.Exists() {
		a.add(Entry{name, set})
	} else if cname := node.Set(dns.TypeCNAME); cname.Exists() {
		a.add(Entry{name, cname})
		return dnsname.FromWire(cname.First()), true
	} else {
		a.Authority = append(a.Authority, Entry{z.apex, z.head.negativeSOA()})
	}
	return dnsname.Root, false
}

// find returns the records of a name. The name exists without any if there are names below it (RFC 4592 §2.2.2).
func (z *Zone) find(name dnsname.Name) (node Node, exists bool) {
	below := name[len(z.apex):]
	z.nodes.Ascend(below, func(next dnsname.Name, n Node) bool {
		if exists = next.Within(below); next == below {
			node = n
		}
		return false
	})
	return node, exists
}

// pick chooses the set that answers qtype. ANY gets a single set (RFC 8482 §4.1).
func (z *Zone) pick(name dnsname.Name, node Node, qtype uint16) Set {
	switch {
	case z.InHead(name, qtype):
		return Node(z.head).Set(qtype)
	case qtype != dns.TypeANY:
		return node.Set(qtype)
	case name == z.apex:
		return Node(z.head).Set(dns.TypeSOA)
	}
	for set := range node.Sets() {
		return set
	}
	return Set{}
}

// redirect adds a DNAME and the CNAME that it stands for (RFC 6672 §3.2).
func redirect(a *Answer, dname Entry, name dnsname.Name, qtype uint16) (target dnsname.Name, follow bool) {
	a.add(dname)
	target, fits := name.Rebase(dname.Owner, dnsname.FromWire(dname.Set.First()))
	if !fits {
		a.Rcode = dns.RcodeYXDomain
		return dnsname.Root, false
	}
	cname := Node(appendSet(nil, dns.TypeCNAME, dname.Set.TTL, Record{Data: rdata.FromName(target)}))
	a.add(Entry{name, cname.Set(dns.TypeCNAME)})
	return target, qtype != dns.TypeCNAME && qtype != dns.TypeANY
}

// refer adds a delegation, with every address that the zone has for its servers (RFC 9471 §3).
func (z *Zone) refer(a *Answer, ns Entry) {
	a.Authoritative = len(a.Answer) > 0 // AA speaks of the first name in the answer (RFC 1035 §4.1.1)
	a.Authority = append(a.Authority, ns)
	for r := range ns.Set.Records() {
		server := dnsname.FromWire(r.Data)
		if !server.Within(z.apex) {
			continue
		}
		for set := range z.Node(server).Sets() {
			if set.Type == dns.TypeA || set.Type == dns.TypeAAAA {
				a.Additional = append(a.Additional, Entry{server, set})
			}
		}
	}
}

// add appends to the answer section. A chain can pass one DNAME twice, and a set appears only once (RFC 2181 §5.5).
func (a *Answer) add(e Entry) {
	if !slices.Contains(a.Answer, e) {
		a.Answer = append(a.Answer, e)
	}
}
