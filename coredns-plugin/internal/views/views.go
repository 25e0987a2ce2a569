// Package views knows which zone answers a question. Each pool in the Corefile is a view, for some clients or for all, and
// may be held back. Reading takes no lock.
package views

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"
	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// View is how one pool is served. It never changes.
type View struct {
	Pool *zoneset.Pool
	// Clients is the sources of the unsigned queries that the pool answers. If it is empty, that is anyone.
	Clients []netip.Prefix

	// Gap says why the pool is held back: its zones get SERVFAIL, because the store may lack their records.
	Gap lineage.Gap
	// Expected is set while the pool is held back. It has the zones that the feed lists, which the store may not even know of,
	// with how often it lists each.
	Expected *btree.Map[dnsname.Name, int]
}

// Asker is where a request comes from.
type Asker struct {
	Key    *keyring.Key // nil if the request is unsigned
	Source netip.Addr
}

// Views is the served pools. The zero value serves none. It is safe for concurrent use.
type Views struct {
	mu     sync.Mutex // for writers
	served atomic.Pointer[[]*View]
}

// Serve replaces all the views. They are tried in this order.
func (vs *Views) Serve(served []*View) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.served.Store(&served)
}

// Update replaces the view of one pool, if that is served.
func (vs *Views) Update(v *View) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	served := slices.Clone(vs.All())
	if i := slices.IndexFunc(served, func(old *View) bool { return old.Pool == v.Pool }); i >= 0 {
		served[i] = v
		vs.served.Store(&served)
	}
}

// All returns the views in order. The caller must not change the slice.
func (vs *Views) All() []*View {
	if served := vs.served.Load(); served != nil {
		return *served
	}
	return nil
}

// Find returns the records that answer for a name. It returns nil if there are none for this asker, or their pool is held
// back. It does not keep name.
func (vs *Views) Find(name dnsname.Name, by Asker) *zone.Zone {
	z, v := vs.closest(name, by)
	if z == nil || v.Gap != lineage.None {
		return nil
	}
	// A site zone must not deny a name that belongs to a pool which is held back, and lacks the zone.
	if z.Tenant.IsSite() && vs.CheckName(name, by) != nil {
		return nil
	}
	return z.Records()
}

// FindFor is Find for a question of a type. A zone's DS set is its parent's, where that is served too (RFC 4035 §3.1.4.1).
func (vs *Views) FindFor(name dnsname.Name, qtype uint16, by Asker) *zone.Zone {
	if qtype != dns.TypeDS {
		return vs.Find(name, by)
	}
	if z := vs.Find(name.Parent(), by); z != nil && vs.CheckName(name, by) == nil {
		return z
	}
	return vs.Find(name, by)
}

// MayBeInNewZone reports whether a name could be in a zone that this server has yet to hear of. That is so if no zone holds
// it, or a site zone does and has no record there. It does not keep name.
func (vs *Views) MayBeInNewZone(name dnsname.Name, by Asker) bool {
	z, _ := vs.closest(name, by)
	return z == nil || z.Tenant.IsSite() && !z.Records().InUse(name)
}

// Zone is Find for the zone itself, also one that is held back.
func (vs *Views) Zone(name dnsname.Name, by Asker) *zoneset.Zone {
	z, _ := vs.closest(name, by)
	return z
}

// closest returns the deepest zone at or above a name. Where several views have it, the first one wins.
func (vs *Views) closest(name dnsname.Name, by Asker) (closest *zoneset.Zone, in *View) {
	seesCatalog := by.Key != nil && by.Key.OfPool()
	for _, v := range vs.All() {
		index := v.Pool.Index()
		z := index.Closest(name)
		if c := index.Catalog; seesCatalog && c != nil && name.Within(c.Name) && (z == nil || len(z.Name) <= len(c.Name)) {
			z = c
		}
		if z != nil && (closest == nil || len(z.Name) > len(closest.Name)) && v.isFor(by) {
			closest, in = z, v
		}
	}
	return closest, in
}

// isFor reports whether the view is that of the asker's key or, if it has none, one for its address.
func (v *View) isFor(by Asker) bool {
	if by.Key != nil {
		return by.Key.Tenant().Pool == v.Pool.Name && by.Key.CheckPeerAddress(by.Source) == nil
	}
	return len(v.Clients) == 0 || slices.ContainsFunc(v.Clients, func(p netip.Prefix) bool { return p.Contains(by.Source) })
}

// Ready reports whether there is a zone to serve, and no pool is held back.
func (vs *Views) Ready() bool {
	return vs.CheckAll() == nil && slices.ContainsFunc(vs.All(), func(v *View) bool { return v.Pool.Index().Len() > 0 })
}

// CheckAll fails while any pool is held back.
func (vs *Views) CheckAll() error {
	for _, v := range vs.All() {
		if v.Gap != lineage.None {
			return fmt.Errorf("pool %s is held back, since %s", v.Pool.Name, v.Gap.Cause())
		}
	}
	return nil
}

// CheckPool refuses while one pool is held back.
func (vs *Views) CheckPool(pool string) *refusal.Refusal {
	for _, v := range vs.All() {
		if v.Gap != lineage.None && v.Pool.Name == pool {
			return v.heldBack()
		}
	}
	return nil
}

// CheckName refuses a name that is, or should be, in a pool which is held back.
func (vs *Views) CheckName(name dnsname.Name, by Asker) *refusal.Refusal {
	for _, v := range vs.All() {
		if v.Gap != lineage.None && v.isFor(by) && v.concerns(name) {
			return v.heldBack()
		}
	}
	return nil
}

func (v *View) concerns(name dnsname.Name) bool {
	index := v.Pool.Index()
	if index.Closest(name) != nil || index.Catalog != nil && name.Within(index.Catalog.Name) {
		return true
	}
	for ; name != dnsname.Root && v.Expected != nil; name = name.Parent() {
		if _, listed := v.Expected.Get(name); listed {
			return true
		}
	}
	return false
}

func (v *View) heldBack() *refusal.Refusal {
	return refusal.HeldBack.Because("the server holds back, since %s: the operator must restore the records, or run start-empty",
		v.Gap.Cause())
}
