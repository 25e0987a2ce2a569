package provision

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// planInput is what is known of a pool before a page.
type planInput struct {
	pool      string
	known     *feedcache.Pool
	contested map[dnsname.Name]bool // the tenants whose record has contested zones
	secrets   revoked.Secrets
	uses      secretUses
	zones     *zoneset.Index
}

// plan is what a page of the feed means for a pool. Making it changes nothing.
type plan struct {
	planInput
	// Pool is what changes in the saved feed.
	feedcache.Pool
	// claims has each zone whose fate the page decides. A nil claim is a deletion.
	claims map[dnsname.Name]*claim
	// newHead means that the SOA and NS records of every zone may have to change.
	newHead bool
}

// claim says whose a zone is to be.
type claim struct {
	tenant    dnsname.Name
	grantedAt time.Time
	// heldSince is the first grant under which the zone's records were this tenant's.
	heldSince time.Time
	// empty means that the tenant does not get the records that the zone has now.
	empty bool
}

func newPlan(in planInput, page *feed.Page) *plan {
	pl := &plan{planInput: in, claims: map[dnsname.Name]*claim{}}
	before := in.known.State
	pl.State = nextState(before, page)
	pl.Tenants, pl.Keys = map[dnsname.Name]*feedcache.Tenant{}, feedcache.Keys{}
	if page.Reset != "" {
		pl.unlistAll(page.Reset == feed.UnknownHistory)
	}
	pl.takeTenants(page)
	for _, changes := range page.Keys {
		pl.takeKeyChanges(changes)
	}
	for _, id := range page.Unreadable {
		pl.makeKeyless(id)
	}
	if len(page.Tenants) > 0 {
		pl.retakeContested()
	}
	pl.takePeers(page)
	pl.noteRevoked(page)

	if spec := pl.State.Pool; spec != nil {
		// A full listing checks every head, since the store may be older than the saved feed.
		pl.newHead = page.Reset != "" || before.Pool == nil || !sameServers(spec, before.Pool)
	}
	return pl
}

// sameServers reports whether two states of a pool give its zones the same head, and its name servers the same addresses.
func sameServers(a, b *feed.Pool) bool {
	return zone.PoolHead(a).Head(0) == zone.PoolHead(b).Head(0) && slices.Equal(a.Addresses, b.Addresses)
}

func nextState(s feedcache.State, page *feed.Page) feedcache.State {
	s.Version, s.Heard = page.Version, page.Time
	s.AfterRestore = (s.AfterRestore || page.Reset == feed.UnknownHistory) && page.More
	s.Listing = (s.Listing || page.Reset != "") && page.More
	s.Incomplete = s.Incomplete && page.Reset == "" || len(page.Faults) > 0
	if page.Pool != nil {
		s.Pool = page.Pool
	}
	if page.Reset == feed.UnknownHistory {
		s.History++
	}
	// A newer format has fields that the saved tenants lack, and a tenant that does not change would never bring them.
	upgraded := page.Format > max(s.Format, feed.WholeTenants)
	// The saved version is asked with first, since only that shows whether the history is still the same.
	if (s.Relist || upgraded) && page.Reset == "" {
		s.Version = ""
	}
	s.Relist, s.Format = false, page.Format
	return s
}

// needsCatalog reports whether the feed names another catalog zone than the pool has.
func (pl *plan) needsCatalog() bool {
	spec, has := pl.State.Pool, pl.zones.Catalog
	return spec != nil && spec.CatalogZone != dnsname.Root && (has == nil || has.Name != spec.CatalogZone)
}

// unlistAll begins a full listing. A tenant that the listing does not name again stays, as an orphan.
func (pl *plan) unlistAll(newHistory bool) {
	for id, old := range pl.known.Tenants {
		if old.Listed {
			record := *old
			record.Listed = false
			if newHistory {
				record.Floor = pl.known.State.Heard
			}
			pl.Tenants[id] = &record
		}
	}
}

// take plans one tenant's entry: first its deletions, then its zones. A deletion ends a zone only if it is later than the
// zone's grant, and so the same entry can be taken twice. It returns the record if the entry made one.
func (pl *plan) take(t feed.Tenant) *feedcache.Tenant {
	before := cmp.Or(pl.record(t.Zone), &feedcache.Tenant{})
	remove := func(name dnsname.Name, at time.Time) {
		if c := pl.claim(name); c != nil && c.tenant == t.Zone && at.After(c.grantedAt) && at.After(before.Floor) {
			pl.claims[name] = nil
		}
	}
	had := pl.zonesOf(t.Zone)
	if !pl.predatesHolder(t.Zone, t.DeletedGrant) { // Otherwise it is an earlier holder that was deleted.
		for _, name := range had {
			remove(name, t.DeletedAt)
		}
	}
	if pl.isEarlierHolder(t) {
		pl.setContested(t.Zone, []dnsname.Name{t.Zone})
		return nil
	}
	for _, z := range t.DeletedZones {
		remove(z.Name, z.DeletedAt)
	}

	var contested []dnsname.Name
	for _, z := range t.Zones {
		if !pl.grant(t.Zone, z) {
			contested = append(contested, z.Name)
		}
	}
	switch record := pl.record(t.Zone); {
	case len(t.Zones) > 0:
		t.Keys, t.DeletedZones = nil, nil
		pl.Tenants[t.Zone] = &feedcache.Tenant{Tenant: t, Listed: true, Floor: before.Floor, Contested: contested, Keyless: before.Keyless}
		return pl.Tenants[t.Zone]
	case len(pl.zonesOf(t.Zone)) == 0 && (len(had) > 0 || record != nil):
		pl.Tenants[t.Zone] = nil
		pl.dropKeys(t.Zone)
	case record != nil && len(record.Contested) > 0:
		pl.setContested(t.Zone, nil)
	}
	return nil
}

// grant gives a tenant a zone, unless another was given it later, which a restored engine has forgotten.
func (pl *plan) grant(tenant dnsname.Name, z feed.Zone) bool {
	old := pl.claim(z.Name)
	next := &claim{tenant: tenant, grantedAt: z.CreatedAt, heldSince: z.CreatedAt, empty: true}
	switch {
	case old == nil:
	case old.tenant == tenant:
		next.empty = old.empty
		if old.heldSince.Before(z.CreatedAt) {
			next.heldSince = old.heldSince
		}
	case z.CreatedAt.Before(old.grantedAt):
		return false
	}
	pl.claims[z.Name] = next
	return true
}

// takePeers follows the rules for zones: only a deletion that is about this life of a peer ends it.
func (pl *plan) takePeers(page *feed.Page) {
	if page.Reset == "" && len(page.Peers) == 0 {
		return
	}
	pl.Peers = map[dnsname.Name]feedcache.Peer{}
	maps.Copy(pl.Peers, pl.known.Peers)
	for name, record := range pl.Peers {
		if page.Reset == feed.UnknownHistory && record.Listed {
			record.Floor = pl.known.State.Heard
		}
		record.Listed = record.Listed && page.Reset == ""
		pl.Peers[name] = record
	}
	for _, peer := range page.Peers {
		old := pl.Peers[peer.Key.Name]
		if peer.Address.IsValid() {
			pl.Peers[peer.Key.Name] = feedcache.Peer{Peer: peer, Listed: true, Floor: old.Floor}
		} else if peer.DeletedAt.After(old.CreatedAt) && peer.DeletedAt.After(old.Floor) {
			delete(pl.Peers, peer.Key.Name)
		}
	}
}

// record is a tenant's record as the plan leaves it so far.
func (pl *plan) record(id dnsname.Name) *feedcache.Tenant {
	if record, ok := pl.Tenants[id]; ok {
		return record
	}
	return pl.known.Tenants[id]
}

// claim is a zone's owner as the plan leaves it so far.
func (pl *plan) claim(name dnsname.Name) *claim {
	if c, ok := pl.claims[name]; ok {
		return c
	}
	if z := pl.zones.Zone(name); z != nil {
		info := z.Info()
		return &claim{tenant: info.Tenant, grantedAt: info.GrantedAt, heldSince: info.HeldSince()}
	}
	return nil
}

// ends reports whether the zone that the pool has under a name is to be deleted.
func (pl *plan) ends(name dnsname.Name) bool {
	c, decided := pl.claims[name]
	return decided && (c == nil || c.empty)
}

// zonesOf lists a tenant's zones as the plan leaves them so far, perhaps with repeats.
func (pl *plan) zonesOf(id dnsname.Name) (names []dnsname.Name) {
	keep := func(name dnsname.Name) {
		if c := pl.claim(name); c != nil && c.tenant == id {
			names = append(names, name)
		}
	}
	if t := pl.zones.Tenant(id); t != nil {
		for _, z := range t.Zones() {
			keep(z.Name)
		}
	}
	if record := pl.Tenants[id]; record != nil {
		for _, z := range record.Zones {
			keep(z.Name)
		}
	}
	return names
}
