package zoneset

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Delta is what one call of Apply did.
type Delta struct {
	Created []*Zone
	// Changed is the zones that were there before, and have a new serial.
	Changed []*Zone
	// Stepped is the zones whose DNSSEC state has changed.
	Stepped []*Zone
	// Tenants is those that gained or lost a zone, or whose zone has a new info.
	Tenants []*Tenant
}

// Apply makes stored changes visible. Each change must have the whole zone, or none: see Complete.
func (s *Set) Apply(changes []store.Change) Delta {
	var r reshaping

	// Deletions go first, since a new zone may take a deleted one's name.
	for _, c := range changes {
		if isDeletion(c) {
			s.delete(&r, c)
		}
	}
	for _, c := range changes {
		if !isDeletion(c) && c.Info != nil {
			s.putInfo(&r, c)
		}
	}
	// New zones are visible before the catalog lists them, since a secondary asks for one as soon as it does.
	delta := r.publish()

	for _, c := range changes {
		z := s.byID[c.ID]
		if z == nil || c.Zone == nil {
			continue
		}
		before := z.records.Swap(c.Zone)
		if hasLeases(before) != hasLeases(c.Zone) {
			s.noteLeases(z)
		}
		if before.Signing() != c.Zone.Signing() {
			delta.Stepped = append(delta.Stepped, z)
		}
		if before.Head() != c.Zone.Head() {
			delta.Changed = append(delta.Changed, z)
		}
	}
	return delta
}

// Complete returns another server's changes with the whole of each zone, in place of its head alone.
func (s *Set) Complete(changes []store.Change) []store.Change {
	changes = slices.Clone(changes)
	latest := map[store.ID]*zone.Zone{}
	for i, c := range changes {
		if c.Zone == nil || isDeletion(c) {
			continue
		}
		base := c.Zone
		if z := s.byID[c.ID]; z != nil && !c.Whole {
			base = cmp.Or(latest[c.ID], z.Records())
		}
		latest[c.ID] = base.With(c.Zone.Head(), c.Writes)
		changes[i].Zone = latest[c.ID]
	}
	return changes
}

func isDeletion(c store.Change) bool { return c.Info != nil && !c.Info.DeletedAt.IsZero() }

// putInfo creates a zone, or replaces its info.
func (s *Set) putInfo(r *reshaping, c store.Change) {
	info := *c.Info
	if z := s.byID[c.ID]; z != nil {
		z.info.Store(&info)
		r.touch(z)
		return
	}
	if c.Zone == nil {
		return
	}

	// Equal strings are made to share their bytes. Comparing them then reads no memory, which counts among many zones.
	pool := s.Pool(info.Pool)
	info.Pool = pool.Name
	if info.Tenant == info.Name {
		info.Tenant = info.Name
	}
	z := &Zone{ID: c.ID, Name: info.Name}
	z.info.Store(&info)
	z.records.Store(c.Zone)
	s.byID[z.ID] = z
	r.delta.Created = append(r.delta.Created, z)

	index := r.index(pool)
	if info.Catalog {
		z.Tenant = &Tenant{ID: TenantID{Pool: info.Pool}}
		index.Catalog = z
		return
	}
	z.Tenant = index.Tenant(info.Tenant)
	if z.Tenant == nil {
		z.Tenant = &Tenant{ID: TenantID{info.Pool, info.Tenant}, site: feed.IsSiteOwner(info.Tenant)}
		index.tenants.Set(info.Tenant, z.Tenant)
	}
	index.zones.Set(z.Name, z)
	index.byName.Set(z.Name, z)
	index.hasLength[len(z.Name)] = true
	s.noteLeases(z)
	zones := z.Tenant.Zones()
	i, _ := slices.BinarySearchFunc(zones, z.Name, compareName)
	z.Tenant.zones.Store(new(slices.Concat(zones[:i], []*Zone{z}, zones[i:])))
	s.countDomain(info.Tenant.Parent(), +1)
	r.touch(z)
}

// delete ends a zone's life, or notes that one which ended before is purged or forgotten.
func (s *Set) delete(r *reshaping, c store.Change) {
	info := *c.Info
	index := r.index(s.Pool(info.Pool))
	last := c.Zone
	if z := s.byID[c.ID]; z != nil {
		last = cmp.Or(last, z.Records())
		s.remove(index, z)
		r.touch(z)
	}

	index.deleted.Delete(c.ID)
	index.listByHome(&info)
	highest, found := index.lastSerials.Get(info.Name)
	if info.Forgotten && highest.life == c.ID {
		index.lastSerials.Delete(info.Name)
	}
	if last == nil || info.Forgotten {
		return
	}
	if !info.Purged {
		index.deleted.Set(c.ID, &info)
	}
	serial := last.Head().Serial()
	if !found || !zone.SerialAfter(highest.serial, serial) {
		index.lastSerials.Set(info.Name, lastSerial{serial, c.ID})
	}
}

// listByHome puts a deleted zone's newest info in its tenant's list, or takes a forgotten zone off it.
func (x *Index) listByHome(info *store.Info) {
	if info.Home == 0 {
		return
	}
	list, _ := x.byHome.Get(info.Home)
	list = slices.DeleteFunc(slices.Clone(list), func(other *store.Info) bool { return other.ID == info.ID })
	if !info.Forgotten {
		i, _ := slices.BinarySearchFunc(list, info, func(x, y *store.Info) int {
			return cmp.Or(x.DeletedAt.Compare(y.DeletedAt), cmp.Compare(x.ID, y.ID))
		})
		list = slices.Insert(list, i, info)
	}
	x.byHome.Set(info.Home, list)
}

func (s *Set) remove(index *Index, z *Zone) {
	delete(s.byID, z.ID)
	z.deleted.Store(true)
	if z == index.Catalog {
		index.Catalog = nil
		return
	}
	index.zones.Delete(z.Name)
	index.byName.Delete(z.Name)
	s.noteLeases(z)
	rest := slices.DeleteFunc(slices.Clone(z.Tenant.Zones()), func(other *Zone) bool { return other == z })
	z.Tenant.zones.Store(&rest)
	if len(rest) == 0 {
		index.tenants.Delete(z.Tenant.ID.Name)
	}
	s.countDomain(z.Tenant.ID.Name.Parent(), -1)
}

// noteLeases brings Pool.Leased in line with a zone.
func (s *Set) noteLeases(z *Zone) {
	leased := &s.Pool(z.Tenant.ID.Pool).leased
	if hasLeases(z.Records()) && !z.Deleted() {
		leased.Store(z, true)
	} else {
		leased.Delete(z)
	}
}

func hasLeases(z *zone.Zone) bool {
	for range z.Expired(math.MaxInt64) {
		return true
	}
	return false
}

func (s *Set) countDomain(domain dnsname.Name, zones int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.domains[domain] += zones
	if s.domains[domain] == 0 {
		delete(s.domains, domain)
	}
}

// reshaping collects the new indexes of one Apply. Most commits change only records, and then it allocates nothing.
type reshaping struct {
	indexes map[*Pool]*Index
	tenants map[*Tenant]bool
	delta   Delta
}

// index returns the pool's next index, which no reader sees yet.
func (r *reshaping) index(p *Pool) *Index {
	if r.indexes == nil {
		r.indexes = map[*Pool]*Index{}
	}
	if r.indexes[p] == nil {
		r.indexes[p] = p.Index().clone()
	}
	return r.indexes[p]
}

func (r *reshaping) touch(z *Zone) {
	if r.tenants == nil {
		r.tenants = map[*Tenant]bool{}
	}
	if !z.Info().Catalog {
		r.tenants[z.Tenant] = true
	}
}

func (r *reshaping) publish() Delta {
	for t := range r.tenants {
		t.autoPTR.Store(slices.ContainsFunc(t.Zones(), func(z *Zone) bool { return z.Info().AutoPTR }))
		r.delta.Tenants = append(r.delta.Tenants, t)
	}
	for p, index := range r.indexes {
		p.index.Store(index)
	}
	return r.delta
}
