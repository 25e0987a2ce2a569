package signer

import (
	"iter"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Change is what one commit does to a zone that has a Signing, before it is signed.
type Change struct {
	// Before is nil for a new zone.
	Before, After *zone.Zone
	Writes        []zone.Write
	// Resign is names whose signatures are due, although their records are as they were.
	Resign []dnsname.Name
}

// needsSigning is false for a renewed lease, which changes no answer, and for a zone whose proofs are being removed.
func (c Change) needsSigning() bool {
	s := c.After.Signing()
	if s == nil || s.Removing {
		return false
	}
	return c.Before == nil || c.Before.Head() != c.After.Head() || c.Before.Signing() != s
}

func (c Change) storedSignatures(name dnsname.Name) zone.Node {
	if c.Before == nil {
		return ""
	}
	return c.Before.Signatures(name)
}

// apexChanges reports whether the sets that the server keeps at the apex may differ, the SOA aside.
func (c Change) apexChanges() bool {
	return c.Before == nil || c.Before.Signing() != c.After.Signing() || c.Before.Head().WithSerial(0) != c.After.Head().WithSerial(0)
}

// Cost is how many names Sign would look at. It stops counting after limit.
func (c Change) Cost(limit int) (names int) {
	if !c.needsSigning() {
		return 0
	}
	for range c.names() {
		names++
		if names > limit {
			break
		}
	}
	return names
}

// names yields, once each, the names whose signatures or links may have to change.
func (c Change) names() iter.Seq[dnsname.Name] {
	return func(yield func(dnsname.Name) bool) {
		apex := c.After.Apex()
		// A name is true here once the names above it have been yielded too.
		seen := map[dnsname.Name]bool{}
		only := func(name dnsname.Name) bool {
			if _, again := seen[name]; again {
				return true
			}
			seen[name] = false
			return yield(name)
		}
		// The names above may be empty non-terminals, which come and go with what is below them.
		withAncestors := func(name dnsname.Name) bool {
			for more := only(name); more; more = only(name) {
				done := seen[name] || name == apex || name.Parent() == apex
				seen[name] = true
				if done {
					return true
				}
				name = name.Parent()
			}
			return false
		}

		if c.apexChanges() && !only(apex) {
			return
		}
		for _, name := range c.Resign {
			if !withAncestors(name) {
				return
			}
		}
		for _, w := range c.Writes {
			switch {
			case w.IsProof(apex):
				continue
			case w.Before != "" && w.After != "":
				if !only(w.Name) {
					return
				}
			case !withAncestors(w.Name):
				return
			}
			if hides(w.Before) == hides(w.After) {
				continue
			}
			for name := range c.After.NodesFrom(w.Name) {
				if !name.Within(w.Name) {
					break
				}
				if !withAncestors(name) {
					return
				}
			}
		}
	}
}

// hides reports whether the names below a node are not the zone's to answer for.
func hides(n zone.Node) bool { return n.Set(dns.TypeNS).Exists() || n.Set(dns.TypeDNAME).Exists() }
