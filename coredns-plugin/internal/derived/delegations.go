// Package derived knows the records that the server itself writes into a tenant's zones: the delegations to the tenant's
// child zones, and the PTR records of auto_ptr. It has no state. Its functions read zones, and return or add edits.
package derived

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// SyncDelegations gives each of a tenant's zones the NS and DS sets of each of the tenant's zones directly below it. A zone's info
// lists those children, and is stored in the same commit.
func SyncDelegations(b *commit.Batch, t *zoneset.Tenant, origin journal.Origin) {
	children := map[*zoneset.Zone][]dnsname.Name{}
	for _, z := range t.Zones() {
		if parent := t.Closest(z.Name.Parent()); parent != nil {
			children[parent] = append(children[parent], z.Name)
		}
	}
	for _, z := range t.Zones() {
		info := z.Info()
		if len(children[z])+len(info.Children) == 0 {
			continue
		}
		edit := b.Current(z).Edit()
		for _, name := range info.Children {
			delegate(edit, name, zone.Set{})
		}
		for _, name := range children[z] {
			delegate(edit, name, b.Current(t.Zone(name)).Set(name, dns.TypeNS))
			putDS(edit, b.Current(t.Zone(name)))
		}
		b.Add(commit.Edit{Zone: z, Result: edit.Finish()}, origin)
		if !slices.Equal(info.Children, children[z]) {
			info.Children = children[z]
			b.SetInfo(info)
		}
	}
}

// KeepDelegations amends an edit of live, so that the delegations to child zones stay as the server made them.
func KeepDelegations(z *zoneset.Zone, live *zone.Zone, edit *zone.Edit) {
	if z.Tenant.IsSite() {
		keepSiteDelegations(live, edit)
	}
	for _, name := range z.Info().Children {
		delegate(edit, name, live.Set(name, dns.TypeNS))
		edit.At(name).PutSet(live.Set(name, dns.TypeDS))
	}
}

// delegate replaces whatever delegation or alias is at a name.
func delegate(edit *zone.Edit, name dnsname.Name, servers zone.Set) {
	for _, rrtype := range []uint16{dns.TypeNS, dns.TypeDS, dns.TypeCNAME} {
		edit.At(name).DeleteSet(rrtype)
	}
	edit.At(name).PutSet(servers)
}

// CheckDelegations refuses a tenant's edit of the delegation to one of its child zones.
func CheckDelegations(e commit.Edit) *refusal.Refusal {
	for _, w := range e.Writes {
		untouched := w.Before.Set(dns.TypeNS) == w.After.Set(dns.TypeNS) && w.Before.Set(dns.TypeDS) == w.After.Set(dns.TypeDS)
		if !untouched && slices.Contains(e.Zone.Info().Children, w.Name) {
			return refusal.Apex.Because("%s is a zone of this tenant, so its delegation comes from the pool: "+
				"leave it out, or delete that zone", w.Name)
		}
	}
	return nil
}
