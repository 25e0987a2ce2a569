package zoneset

import (
	"cmp"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/namemap"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Retention is how long the records of a deleted zone are kept.
const Retention = 7 * 24 * time.Hour

// Pool is the zones of one pool, as they change.
type Pool struct {
	Name  string
	index atomic.Pointer[Index]
	// leased has each *Zone in which a record has a lease.
	leased sync.Map
}

func newPool(name string) *Pool {
	p := &Pool{Name: name}
	p.index.Store(&Index{
		zones:       btree.NewMap[dnsname.Name, *Zone](0),
		byName:      &namemap.Map[*Zone]{},
		tenants:     btree.NewMap[dnsname.Name, *Tenant](0),
		deleted:     btree.NewMap[store.ID, *store.Info](0),
		lastSerials: btree.NewMap[dnsname.Name, lastSerial](0),
		byHome:      btree.NewMap[store.ID, []*store.Info](0),
	})
	return p
}

// Index returns the zones that the pool has now.
func (p *Pool) Index() *Index { return p.index.Load() }

// Leased yields the zones in which a record has a lease, in no order. So the sweep of each second need not visit the others.
func (p *Pool) Leased() iter.Seq[*Zone] {
	return func(yield func(*Zone) bool) {
		p.leased.Range(func(key, _ any) bool {
			z, _ := key.(*Zone)
			return yield(z)
		})
	}
}

// Index lists the zones that a pool had at one time. The list never changes, though the zones in it do.
type Index struct {
	// Catalog is the pool's catalog zone (RFC 9432), or nil. The methods leave it out.
	Catalog *Zone

	zones       *btree.Map[dnsname.Name, *Zone]
	byName      *namemap.Map[*Zone] // the same, since each request looks one up
	tenants     *btree.Map[dnsname.Name, *Tenant]
	deleted     *btree.Map[store.ID, *store.Info]    // those whose records are still kept
	lastSerials *btree.Map[dnsname.Name, lastSerial] // of all deleted zones that are not forgotten
	byHome      *btree.Map[store.ID, []*store.Info]  // the same, by store.Info.Home; each list is oldest first, and replaced whole

	// hasLength is true at the length of each name in byName, and of some that were. It spares Closest most of its look-ups.
	hasLength [dnsname.MaxWire]bool
}

// lastSerial is the highest serial that a name has had, and the life that had it.
type lastSerial struct {
	serial uint32
	life   store.ID
}

// clone costs little at any size, since the trees share their nodes until one is written.
func (x *Index) clone() *Index {
	return &Index{
		x.Catalog, x.zones.Copy(), x.byName.Copy(), x.tenants.Copy(), x.deleted.Copy(), x.lastSerials.Copy(), x.byHome.Copy(), x.hasLength,
	}
}

// Len is the number of zones.
func (x *Index) Len() int { return x.zones.Len() }

// Zone returns the zone of that name, or nil.
func (x *Index) Zone(name dnsname.Name) *Zone {
	z, _ := x.byName.Get(name)
	return z
}

// Closest returns the deepest zone at or above a name, or nil. It does not keep name.
func (x *Index) Closest(name dnsname.Name) (closest *Zone) {
	for at := dnsname.Root; at != name; {
		at = name.Toward(at)
		if len(at) < len(x.hasLength) && x.hasLength[len(at)] {
			closest = cmp.Or(x.Zone(at), closest)
		}
	}
	return closest
}

// FirstBelow returns the name of some zone strictly below a name, or the root if there is none.
func (x *Index) FirstBelow(name dnsname.Name) dnsname.Name {
	for z := range x.Below(name) {
		return z.Name
	}
	return dnsname.Root
}

// Below yields the zones strictly below a name, in order.
func (x *Index) Below(name dnsname.Name) iter.Seq[*Zone] {
	return func(yield func(*Zone) bool) {
		x.zones.Ascend(name, func(next dnsname.Name, z *Zone) bool { return next == name || next.Within(name) && yield(z) })
	}
}

// Zones yields the zones in the order of their names.
func (x *Index) Zones() iter.Seq[*Zone] { return values(x.zones) }

// Tenant returns the tenant whose own zone has that name, or nil if it has no zone in this pool.
func (x *Index) Tenant(name dnsname.Name) *Tenant {
	t, _ := x.tenants.Get(name)
	return t
}

// Tenants yields all that have a zone.
func (x *Index) Tenants() iter.Seq[*Tenant] { return values(x.tenants) }

// Deleted returns the deleted zones whose records are still kept, catalogs included.
func (x *Index) Deleted() (infos []store.Info) {
	for info := range values(x.deleted) {
		infos = append(infos, *info)
	}
	return infos
}

// DeletedBy returns the zones that the tenant with this own zone has lost, whether kept or purged, oldest first.
func (x *Index) DeletedBy(home store.ID) (infos []store.Info) {
	list, _ := x.byHome.Get(home)
	for _, info := range list {
		infos = append(infos, *info)
	}
	return infos
}

// LastSerial returns the highest serial that a deleted zone of that name had, if there was one.
func (x *Index) LastSerial(name dnsname.Name) (serial uint32, found bool) {
	last, found := x.lastSerials.Get(name)
	return last.serial, found
}

func values[K cmp.Ordered, V any](tree *btree.Map[K, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		tree.Scan(func(_ K, value V) bool { return yield(value) })
	}
}
