package authority

import (
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// commitDelegations gives each zone of these tenants the NS set of each of the tenant's zones directly below it. A
// zone's info lists those children, and is stored in the same commit. It needs both locks.
func (a *Authority) commitDelegations(tenants map[*tenant]bool) error {
	var b batch
	infos := map[*held]*store.Info{}
	origin := journal.Origin{Time: a.Now(), Cause: journal.Zones}
	for t := range tenants {
		children := map[*held][]dnsname.Name{}
		for _, name := range slices.Sorted(maps.Keys(t.zones)) {
			if parent := t.holder(name.Parent()); parent != nil {
				children[parent] = append(children[parent], name)
			}
		}
		for _, h := range t.zones {
			if len(children[h])+len(h.info.Children) == 0 {
				continue
			}
			b.add(step{h, h.delegate(children[h])}, origin)
			if info := h.info; !slices.Equal(info.Children, children[h]) {
				info.Children = children[h]
				infos[h] = &info
			}
		}
	}
	return a.storeWithInfos(&b, infos)
}

// delegate replaces whatever delegation or alias the tenant had at a child's name.
func (h *held) delegate(children []dnsname.Name) zone.Result {
	edit := h.data.Load().Edit()
	for _, name := range slices.Concat(h.info.Children, children) {
		for _, rrtype := range []uint16{dns.TypeNS, dns.TypeDS, dns.TypeCNAME} {
			edit.At(name).DeleteSet(rrtype)
		}
	}
	for _, name := range children {
		servers := h.owner.zones[name].data.Load().Set(name, dns.TypeNS)
		for r := range servers.Records() {
			edit.At(name).Put(dns.TypeNS, servers.TTL, r)
		}
	}
	return edit.Finish()
}

// checkDelegations refuses a change to the delegation of a child zone. It needs Authority.write.
func (h *held) checkDelegations(result zone.Result) *refusal.Refusal {
	for _, w := range result.Writes {
		same := w.Before.Set(dns.TypeNS) == w.After.Set(dns.TypeNS) && !w.After.Set(dns.TypeDS).Exists()
		if !same && slices.Contains(h.children, w.Name) {
			return refusal.Apex.Because("%s is a zone of this tenant, so its delegation comes from the pool: "+
				"leave it out, or delete that zone", w.Name)
		}
	}
	return nil
}
