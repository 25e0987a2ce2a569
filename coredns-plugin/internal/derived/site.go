package derived

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// In a site zone, the server keeps the delegations of the zones below it, the CNAMEs into classless reverse zones, and the
// addresses of the pool's name servers. There may be very many, so each record is marked as derived, and no list is kept.

// DelegateFromSite writes the delegation of a child zone into an edit of a site zone.
func DelegateFromSite(edit *zone.Edit, child *zone.Zone, pool *feed.Pool) {
	cut := edit.At(child.Apex())
	clearCut(cut)
	putDS(edit, child)
	for _, server := range pool.Nameservers {
		cut.Put(dns.TypeNS, pool.TTL, zone.Record{Data: rdata.FromName(server), Derived: true})
	}
	for _, alias := range reverse.Aliases(child.Apex()) {
		draft := edit.At(alias.Name)
		draft.Clear() // A CNAME stands alone, and the address is the tenant's now.
		draft.Put(dns.TypeCNAME, pool.TTL, zone.Record{Data: rdata.FromName(alias.Target), Derived: true})
	}
}

// WithdrawFromSite removes what DelegateFromSite wrote.
func WithdrawFromSite(edit *zone.Edit, child dnsname.Name) {
	edit.At(child).DeleteFunc(isDerived)
	for _, alias := range reverse.Aliases(child) {
		edit.At(alias.Name).DeleteFunc(isDerived)
	}
}

// Strip removes every derived record that z has, in an edit of z.
func Strip(edit *zone.Edit, z *zone.Zone) {
	for name := range z.Nodes() {
		edit.At(name).DeleteFunc(isDerived)
	}
}

// AddServerAddresses gives an address to each name server that lies in a site zone, since a resolver that learns an NS set
// asks for those. A pool does not say which address is whose, so each gets them all, until the operator gives it its own.
func AddServerAddresses(edit *zone.Edit, apex dnsname.Name, pool *feed.Pool) {
	for _, server := range pool.Nameservers {
		if !server.Within(apex) {
			continue
		}
		draft := edit.At(server)
		if draft.Has(dns.TypeNS) {
			continue // The name is the apex of another zone, which has its addresses.
		}
		draft.DeleteFunc(isDerived)
		if draft.Has(dns.TypeA) || draft.Has(dns.TypeAAAA) || draft.Has(dns.TypeCNAME) {
			continue
		}
		for _, address := range pool.Addresses {
			rrtype := dns.TypeAAAA
			if address.Is4() {
				rrtype = dns.TypeA
			}
			draft.Put(rrtype, pool.TTL, zone.Record{Data: string(address.AsSlice()), Derived: true})
		}
	}
}

// WithServerAddresses amends any change to a site zone, so that a name server has either the operator's addresses or the pool's.
func WithServerAddresses(result zone.Result, pool *feed.Pool) zone.Result {
	edit := result.Reopen()
	AddServerAddresses(edit, result.After.Apex(), pool)
	return edit.Finish()
}

// keepSiteDelegations amends an edit of live, a site zone, so that its delegations stay as the server made them.
func keepSiteDelegations(live *zone.Zone, edit *zone.Edit) {
	for name, node := range live.Nodes() {
		if alias := node.Set(dns.TypeCNAME); alias.IsDerived() {
			edit.At(name).Clear()
			edit.At(name).PutSet(alias)
		}
		if servers := node.Set(dns.TypeNS); servers.IsDerived() {
			clearCut(edit.At(name))
			edit.At(name).PutSet(servers)
			edit.At(name).PutSet(node.Set(dns.TypeDS))
		}
	}
}

// clearCut removes what would stand in the way of a delegation.
func clearCut(draft *zone.Draft) {
	for _, rrtype := range []uint16{dns.TypeNS, dns.TypeDS, dns.TypeCNAME, dns.TypeDNAME} {
		draft.DeleteSet(rrtype)
	}
}

func isDerived(r zone.Record) bool { return r.Derived }
