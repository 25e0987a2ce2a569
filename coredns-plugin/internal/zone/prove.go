package zone

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// This file is what a look-up adds for a client that validates (RFC 4035 §3.1, RFC 5155 §7.2). Each function does nothing
// unless Answer.withProofs is set.

// signatureOf returns the RRSIGs that go with a set of the name source. They take the set's TTL, which a negative answer lowers.
func (z *Zone) signatureOf(source dnsname.Name, set Set) Set {
	signatures := z.proofs.soaSignature
	if set.Type != dns.TypeSOA {
		signatures = z.Signatures(source)
	}
	return Set{Type: dns.TypeRRSIG, TTL: set.TTL, packed: signatures.Set(set.Type).packed}
}

// proveAnswer follows a set of the answer section. source is the name that has it, which may be a wildcard.
func (z *Zone) proveAnswer(a *Answer, e Entry, source dnsname.Name) {
	if a.withProofs {
		a.add(Entry{e.Owner, z.signatureOf(source, e.Set)})
	}
}

// proveAuthority follows a set of the authority section.
func (z *Zone) proveAuthority(a *Answer, e Entry) {
	if a.withProofs {
		a.Authority = append(a.Authority, Entry{e.Owner, z.signatureOf(e.Owner, e.Set)})
	}
}

// proveNames adds the NSEC3 record of each name. That shows its types if the name exists, and otherwise that it does not.
func (z *Zone) proveNames(a *Answer, names ...dnsname.Name) {
	if !a.withProofs {
		return
	}
	for _, name := range names {
		hash, link := z.LinkAtOrBefore(Hash(a.names.Text(func(b []byte) []byte { return appendHash(b, name) })))
		owner := dnsname.Name(a.names.Text(func(b []byte) []byte { return hash.appendOwner(b, z.apex) }))
		nsec3 := Entry{owner, link.Set(dns.TypeNSEC3)}
		if !slices.Contains(a.Authority, nsec3) {
			a.Authority = append(a.Authority, nsec3, Entry{owner, link.Set(dns.TypeRRSIG)})
		}
	}
}

// proveDelegation adds the DS set of a referral, or shows that there is none.
func (z *Zone) proveDelegation(a *Answer, cut dnsname.Name, node Node) {
	if !a.withProofs {
		return
	}
	ds := Entry{cut, node.Set(dns.TypeDS)}
	if !ds.Set.Exists() {
		z.proveNames(a, cut)
		return
	}
	a.Authority = append(a.Authority, ds)
	z.proveAuthority(a, ds)
}

// answerSignatures answers a question for RRSIG in a signed zone, and reports whether the name has any.
func (z *Zone) answerSignatures(a *Answer, name, source dnsname.Name) (found bool) {
	signatures := z.Signatures(source)
	if source == z.apex {
		signatures += z.proofs.soaSignature
	}
	for set := range signatures.Sets() {
		a.add(Entry{name, Set{Type: dns.TypeRRSIG, TTL: set.TTL, packed: set.packed}})
	}
	return signatures != ""
}
