package zone

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// maxAliases is how many CNAMEs and DNAMEs are followed, as in BIND. A longer chain, and so a loop, is a failure.
const maxAliases = 11

// Entry is a set under the name that it is answered by.
type Entry struct {
	Owner dnsname.Name
	Set   Set
}

// Answer is the content of a response.
type Answer struct {
	Rcode         int
	Authoritative bool
	// Wildcard is the wildcard that stands for the name that was asked for, or Root.
	Wildcard dnsname.Name

	Answer, Authority, Additional []Entry

	names      *dnsname.Scratch
	withProofs bool
}

// Question is what a client asks. DNSSECOK is the DO bit (RFC 3225), which asks for signatures and proofs.
type Question struct {
	Name     dnsname.Name
	Type     uint16
	DNSSECOK bool
}

// Lookup answers a question about a name within the zone (RFC 1034 §4.3.2).
func (z *Zone) Lookup(q Question) (a Answer) {
	z.LookupInto(&a, new(dnsname.Scratch), q)
	return a
}

// LookupInto is Lookup with no allocation, once a and names have grown. The answer lasts until names is reset.
func (z *Zone) LookupInto(a *Answer, names *dnsname.Scratch, q Question) {
	*a = Answer{
		Authoritative: true, Answer: a.Answer[:0], Authority: a.Authority[:0], Additional: a.Additional[:0],
		names: names, withProofs: q.DNSSECOK && z.Signed(),
	}
	name := q.Name
	for range maxAliases + 1 {
		target, follow := z.step(a, name, q.Type)
		if !follow || !target.Within(z.apex) {
			return
		}
		name = target
	}
	a.Rcode = dns.RcodeServerFailure
}

// step walks from the apex down to name and adds what it finds. It returns the target if that is an alias to follow.
func (z *Zone) step(a *Answer, name dnsname.Name, qtype uint16) (target dnsname.Name, follow bool) {
	at, node := z.apex, z.apexNode
	for at != name {
		if dname := node.Set(dns.TypeDNAME); dname.Exists() {
			return z.redirect(a, Entry{at, dname}, name, qtype)
		}
		child := name.Toward(at)
		var exists bool
		node, exists = z.find(child)
		if !exists {
			return z.useWildcard(a, at, name, qtype)
		}
		at = child
		if ns := node.Set(dns.TypeNS); ns.Exists() && (at != name || !z.parentAnswers(node, qtype)) {
			z.refer(a, Entry{at, ns})
			z.proveDelegation(a, at, node)
			return dnsname.Root, false
		}
	}
	target, follow, found := z.answerFrom(a, name, name, node, qtype)
	if !found {
		z.addSOA(a, z.head.negativeSOA())
		z.proveNames(a, name)
	}
	return target, follow
}

// useWildcard is step for a name that does not exist. Only the wildcard of its closest encloser applies (RFC 4592 §3.3.1).
func (z *Zone) useWildcard(a *Answer, encloser, name dnsname.Name, qtype uint16) (target dnsname.Name, follow bool) {
	wildcard, nextCloser := a.names.Wildcard(encloser), name.Toward(encloser)
	node, exists := z.find(wildcard)
	if !exists {
		z.deny(a, qtype)
		z.proveNames(a, encloser, nextCloser, wildcard)
		return dnsname.Root, false
	}
	if len(a.Answer) == 0 {
		a.Wildcard = wildcard
	}
	target, follow, found := z.answerFrom(a, name, wildcard, node, qtype)
	if !found {
		z.addSOA(a, z.head.negativeSOA())
		z.proveNames(a, encloser, wildcard)
	}
	z.proveNames(a, nextCloser)
	return target, follow
}

// answerFrom adds the set or the alias that answers for name, if the node has one. source is the node's own name.
func (z *Zone) answerFrom(a *Answer, name, source dnsname.Name, node Node, qtype uint16) (target dnsname.Name, follow, found bool) {
	if qtype == dns.TypeRRSIG && z.Signed() {
		return dnsname.Root, false, z.answerSignatures(a, name, source)
	}
	entry := Entry{name, z.pick(name, node, qtype)}
	if !entry.Set.Exists() && !z.standsBesideCNAME(qtype) {
		entry.Set = node.Set(dns.TypeCNAME)
		follow = entry.Set.Exists()
	}
	if !entry.Set.Exists() {
		return dnsname.Root, false, false
	}
	a.add(entry)
	z.proveAnswer(a, entry, source)
	if follow {
		target = a.names.FromWire(entry.Set.First())
	}
	return target, follow, true
}

// parentAnswers reports what is answered at a delegation itself: DS (RFC 4035 §3.1.4.1), and a KEY that is there, as
// in BIND. A signed zone does not, since it has no signature for that KEY.
func (z *Zone) parentAnswers(cut Node, qtype uint16) bool {
	return qtype == dns.TypeDS || qtype == dns.TypeKEY && cut.Set(qtype).Exists() && !z.Signed()
}

// standsBesideCNAME reports the types that an alias has for itself, so that it is not followed (RFC 4035 §2.5). In a signed
// zone it is followed, since validators take no proof that an alias lacks a type (RFC 6840 §4.3).
func (z *Zone) standsBesideCNAME(rrtype uint16) bool {
	return (rrtype == dns.TypeKEY || rrtype == dns.TypeNSEC || rrtype == dns.TypeRRSIG || rrtype == dns.TypeSIG) && !z.Signed()
}

// deny says that the chain's last name does not exist (RFC 6604 §3). A client asks for the SOA to find the zone of a
// name that it is about to add, so that miss is not to be cached.
func (z *Zone) deny(a *Answer, qtype uint16) {
	soa := z.head.negativeSOA()
	if qtype == dns.TypeSOA {
		soa.TTL = 0
	}
	a.Rcode = dns.RcodeNameError
	z.addSOA(a, soa)
}

func (z *Zone) addSOA(a *Answer, soa Set) {
	a.Authority = append(a.Authority, Entry{z.apex, soa})
	z.proveAuthority(a, Entry{z.apex, soa})
}

// Exists reports whether a name within the zone has records, or names below it.
func (z *Zone) Exists(name dnsname.Name) bool {
	_, exists := z.find(name)
	return exists || name == z.apex
}

// Hidden reports whether a name within the zone lies below a delegation or a DNAME, so that the zone does not answer for it.
func (z *Zone) Hidden(name dnsname.Name) bool {
	if name == z.apex {
		return false
	}
	parent := name.Parent()
	return z.occluded(parent) || z.Set(parent, dns.TypeDNAME).Exists()
}

// find returns the records of a name. The name exists without any if there are names below it (RFC 4592 §2.2.2).
func (z *Zone) find(name dnsname.Name) (node Node, exists bool) {
	below := name[len(z.apex):]
	next := z.names.AtOrAfter(string(below))
	if dnsname.Name(next.Key) == below {
		node = indexed(next.Value).node()
	}
	return node, next.Value != "" && dnsname.Name(next.Key).Within(below)
}

// pick chooses the set that answers qtype. ANY gets a single set (RFC 8482 §4.1).
func (z *Zone) pick(name dnsname.Name, node Node, qtype uint16) Set {
	switch {
	case z.InHead(name, qtype):
		return Node(z.head).Set(qtype)
	case name == z.apex && z.Signed() && z.proofs.keySets.Set(qtype).Exists():
		return z.proofs.keySets.Set(qtype)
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
func (z *Zone) redirect(a *Answer, dname Entry, name dnsname.Name, qtype uint16) (target dnsname.Name, follow bool) {
	a.add(dname)
	z.proveAnswer(a, dname, dname.Owner) // The CNAME has no signature (RFC 6672 §5.3.1).
	target = a.names.Join(a.names.FromWire(dname.Set.First()), name[len(dname.Owner):])
	if len(target) >= dnsname.MaxWire {
		a.Rcode = dns.RcodeYXDomain
		return dnsname.Root, false
	}
	record := Record{Data: a.names.Wire(target)}
	cname := Node(a.names.Text(func(b []byte) []byte { return appendSet(b, dns.TypeCNAME, dname.Set.TTL, record) }))
	a.add(Entry{name, cname.Set(dns.TypeCNAME)})
	return target, qtype != dns.TypeCNAME && qtype != dns.TypeANY
}

// refer adds a delegation and its glue: the addresses of those of its servers that lie below this or another delegation,
// and so cannot be looked up (RFC 9471 §3).
func (z *Zone) refer(a *Answer, ns Entry) {
	a.Authoritative = len(a.Answer) > 0 // AA speaks of the first name in the answer (RFC 1035 §4.1.1)
	a.Authority = append(a.Authority, ns)
	for r := range ns.Set.Records() {
		server := a.names.FromWire(r.Data)
		if !server.Within(z.apex) || !z.occluded(server) {
			continue
		}
		for set := range z.Node(server).Sets() {
			if set.Type == dns.TypeA || set.Type == dns.TypeAAAA {
				a.Additional = append(a.Additional, Entry{server, set})
			}
		}
	}
}

// occluded reports whether a name within the zone is at or below a delegation, or below a DNAME.
func (z *Zone) occluded(name dnsname.Name) bool {
	for at := z.apex; at != name; {
		child := name.Toward(at)
		if z.Set(at, dns.TypeDNAME).Exists() || z.Set(child, dns.TypeNS).Exists() {
			return true
		}
		at = child
	}
	return false
}

// add appends to the answer section. A chain can pass one alias twice, and a set appears only once (RFC 2181 §5.5).
func (a *Answer) add(e Entry) {
	if !slices.Contains(a.Answer, e) {
		a.Answer = append(a.Answer, e)
	}
}
