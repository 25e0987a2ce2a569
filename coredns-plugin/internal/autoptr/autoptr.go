// Package autoptr keeps one derived PTR for each of a tenant's address records that falls in one of its reverse zones.
// A PTR that the tenant wrote itself is never removed, and keeps its TTL.
package autoptr

import (
	"net/netip"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// IsReverse reports whether a zone can hold derived PTRs.
func IsReverse(apex dnsname.Name) bool { return reverse.InTree(apex) }

// Zones returns the name of an address's PTR, and the edit of the tenant's reverse zone that holds it, or nil if there is none.
type Zones func(address netip.Addr) (dnsname.Name, *zone.Edit)

// Follow makes the changes that go with a change to a forward zone.
func Follow(forward zone.Result, zones Zones) {
	for _, rr := range forward.Removed {
		zones.remove(rr)
	}
	for _, rr := range forward.Added {
		zones.add(rr)
	}
}

// Keep amends a change to a reverse zone, so that it removes no PTR that an address record still calls for. forward
// returns the tenant's records at a name.
func Keep(change zone.Result, forward func(dnsname.Name) zone.Node) zone.Result {
	var edit *zone.Edit
	for _, ptr := range change.Removed {
		if ptr.Type != dns.TypePTR {
			continue
		}
		own, isAddress := reverse.Address(ptr.Owner)
		only := Zones(func(address netip.Addr) (dnsname.Name, *zone.Edit) {
			if !isAddress || address != own {
				return dnsname.Root, nil
			}
			if edit == nil {
				edit = change.Reopen()
			}
			return ptr.Owner, edit
		})
		target := dnsname.FromWire(ptr.Data)
		for rr := range forward(target).Records(target) {
			rr.TTL = ptr.TTL
			only.add(rr)
		}
	}
	if edit == nil {
		return change
	}
	return edit.Finish()
}

// Derive adds the PTRs of a whole forward zone.
func Derive(forward *zone.Zone, zones Zones) {
	for name, node := range forward.Nodes() {
		for rr := range node.Records(name) {
			zones.add(rr)
		}
	}
}

// Withdraw removes the PTRs of a whole forward zone.
func Withdraw(forward *zone.Zone, zones Zones) {
	for name, node := range forward.Nodes() {
		for rr := range node.Records(name) {
			zones.remove(rr)
		}
	}
}

func (zones Zones) add(rr zone.RR) {
	d := zones.at(rr)
	if d == nil || d.Has(dns.TypeCNAME) { // the PTR is elsewhere (RFC 2317)
		return
	}
	ptr := zone.Record{Data: rdata.FromName(rr.Owner), Derived: true}
	if _, there := d.Find(dns.TypePTR, ptr.Data); there {
		return
	}
	ttl, shared := d.TTL(dns.TypePTR)
	if !shared {
		ttl = rr.TTL
	}
	d.Put(dns.TypePTR, ttl, ptr)
}

func (zones Zones) remove(rr zone.RR) {
	if d := zones.at(rr); d != nil {
		if old, ok := d.Find(dns.TypePTR, rdata.FromName(rr.Owner)); ok && old.Derived {
			d.Delete(dns.TypePTR, old.Data)
		}
	}
}

// at returns the records at the reverse name of an address record, or nil if it gets no PTR.
func (zones Zones) at(rr zone.RR) *zone.Draft {
	if rr.Type != dns.TypeA && rr.Type != dns.TypeAAAA || rr.Owner.IsWildcard() {
		return nil
	}
	address, _ := netip.AddrFromSlice([]byte(rr.Data))
	if !address.IsValid() || address.Is4In6() {
		return nil
	}
	if name, edit := zones(address); edit != nil {
		return edit.At(name)
	}
	return nil
}
