// Package zoneset knows which zones exist, whose they are, and the current version of each.
//
// A zone is created, changed and deleted in one place, Set.Apply, whether the change was loaded from the disk, made by
// this server or made by another. Only one goroutine at a time may call it. Everything else takes no lock that Apply
// holds for long, and may be called from any goroutine.
package zoneset

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Set is the zones of all pools. That includes pools which the Corefile no longer names, so leaving one out loses nothing.
type Set struct {
	byID map[store.ID]*Zone // only Apply and Complete use it

	mu      sync.Mutex
	pools   map[string]*Pool
	domains map[dnsname.Name]int // how many zones there are of tenants under each domain
}

// New returns a set with no zones.
func New() *Set {
	return &Set{byID: map[store.ID]*Zone{}, pools: map[string]*Pool{}, domains: map[dnsname.Name]int{}}
}

// Pool returns the pool of that name, which may be empty. It is the same one every time.
func (s *Set) Pool(name string) *Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools[name] == nil {
		s.pools[name] = newPool(name)
	}
	return s.pools[name]
}

// Pools returns all the pools that have been named so far.
func (s *Set) Pools() []*Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.pools))
}

// Domains returns, in order, the domains of the tenants that have zones here. A site has only one.
func (s *Set) Domains() []dnsname.Name {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.domains))
}

// Zone is one life of a zone. A zone that is deleted and created again is another Zone, so whoever kept the old one cannot
// reach the records of the new.
type Zone struct {
	ID   store.ID
	Name dnsname.Name
	// Tenant is never nil. That of a catalog has the root for its name, and no zones.
	Tenant *Tenant

	records atomic.Pointer[zone.Zone]
	info    atomic.Pointer[store.Info]
	deleted atomic.Bool
}

// Records returns the current version, which never changes.
func (z *Zone) Records() *zone.Zone { return z.records.Load() }

// Info returns what is stored about the zone, besides its records.
func (z *Zone) Info() store.Info { return *z.info.Load() }

// Deleted reports whether this life has ended.
func (z *Zone) Deleted() bool { return z.deleted.Load() }

// TenantID names a tenant in one pool.
type TenantID struct {
	Pool string
	// Name is that of the tenant's own zone.
	Name dnsname.Name
}

// Tenant is the owner of one or more zones in a pool.
type Tenant struct {
	ID   TenantID
	site bool

	zones   atomic.Pointer[[]*Zone] // sorted by name, and replaced whole
	autoPTR atomic.Bool
}

// Zones returns the tenant's zones, sorted by name. The caller must not change the slice.
func (t *Tenant) Zones() []*Zone {
	if zones := t.zones.Load(); zones != nil {
		return *zones
	}
	return nil
}

// Zone returns the tenant's zone of that name, or nil.
func (t *Tenant) Zone(name dnsname.Name) *Zone {
	zones := t.Zones()
	if i, found := slices.BinarySearchFunc(zones, name, compareName); found {
		return zones[i]
	}
	return nil
}

// Closest returns the tenant's deepest zone at or above a name, or nil.
func (t *Tenant) Closest(name dnsname.Name) *Zone {
	for ; name != dnsname.Root; name = name.Parent() {
		if z := t.Zone(name); z != nil {
			return z
		}
	}
	return nil
}

// IsSite reports whether this is no tenant, but the site as the owner of its site zones.
func (t *Tenant) IsSite() bool { return t.site }

// AutoPTR reports whether the server keeps PTR records for the tenant's addresses.
func (t *Tenant) AutoPTR() bool { return t.autoPTR.Load() }

func compareName(z *Zone, name dnsname.Name) int { return cmp.Compare(z.Name, name) }
