package tenancy

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// tenantTable is the tenants' records, with the indexes that keep each check independent of the number of tenants.
type tenantTable struct {
	// records has the deleted tenants too, as the feed's notices.
	records map[string]record
	// siteOwners has the like of a tenant's record for each pool that has had site zones. They are in no index.
	siteOwners map[string]record

	// byName has the tenants that exist, so that a page of a listing costs no sort of them all.
	byName   btree.Map[string, *site.Tenant]
	byID     relation[site.TenantID]
	owners   relation[hostname.Name] // The tenant that has each zone.
	beneath  relation[hostname.Name] // The tenants that have a zone at or below each name.
	inPool   relation[string]
	byEntity relation[string]
	byGroup  relation[string]
}

func newTenantTable() *tenantTable {
	return &tenantTable{
		records: map[string]record{}, siteOwners: map[string]record{}, byID: relation[site.TenantID]{},
		owners: relation[hostname.Name]{}, beneath: relation[hostname.Name]{},
		inPool: relation[string]{}, byEntity: relation[string]{}, byGroup: relation[string]{},
	}
}

// get returns nil for a tenant that is deleted or unknown.
func (t *tenantTable) get(name string) *site.Tenant { return t.records[name].Tenant }

// keyOwner is get for whatever can have keys: a tenant, or the owner of a pool's site zones.
func (t *tenantTable) keyOwner(name string) *site.Tenant {
	return cmp.Or(t.records[name].Tenant, t.siteOwners[name].Tenant)
}

func (t *tenantTable) apply(name string, r record) {
	t.index(t.get(name), false)
	t.records[name] = r
	t.index(r.Tenant, true)
	if r.Tenant == nil {
		t.byName.Delete(name)
	} else {
		t.byName.Set(name, r.Tenant)
	}
}

func (t *tenantTable) index(tenant *site.Tenant, present bool) {
	if tenant == nil {
		return
	}
	for _, zone := range tenant.Zones() {
		t.owners.set(tenant.Name, present, zone)
		t.beneath.set(tenant.Name, present, slices.Collect(network.Lineage(zone))...)
	}
	t.byID.set(tenant.Name, present, tenant.ID)
	t.inPool.set(tenant.Name, present, tenant.Pools...)
	t.byEntity.set(tenant.Name, present, tenant.EntityIDs...)
	t.byGroup.set(tenant.Name, present, tenant.GroupIDs...)
}

// all returns the tenants in order of name.
func (t *tenantTable) all() []*site.Tenant { return t.byName.Values() }

// namesAfter returns, in order, up to limit of the names that sort after one. A limit of 0 is none.
func (t *tenantTable) namesAfter(after string, limit int) []string {
	names := []string{}
	t.byName.Ascend(after, func(name string, _ *site.Tenant) bool {
		if name != after {
			names = append(names, name)
		}
		return limit == 0 || len(names) < limit
	})
	return names
}

// ownerOf returns a tenant, other than except, with a zone that holds name.
func (t *tenantTable) ownerOf(name hostname.Name, except string) (string, bool) {
	for zone := range network.Lineage(name) {
		if tenant, found := t.owners.other(zone, except); found {
			return tenant, true
		}
	}
	return "", false
}
