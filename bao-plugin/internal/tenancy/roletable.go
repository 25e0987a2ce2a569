package tenancy

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// roleTable is the tenants' roles. As with keys, a role that is left over from a deleted tenant has no effect.
type roleTable struct {
	tenants  *tenantTable
	byTenant map[string]map[string]*site.Role // By tenant name, then role name.

	byEntity relation[string] // The roles, as <tenant>.<role>, that list each entity.
	byGroup  relation[string]
}

func newRoleTable(tenants *tenantTable) *roleTable {
	return &roleTable{
		tenants: tenants, byTenant: map[string]map[string]*site.Role{}, byEntity: relation[string]{}, byGroup: relation[string]{},
	}
}

// get ignores a role that is left over from a tenant that is gone.
func (t *roleTable) get(tenant, name string) (site.Role, bool) {
	role, owner := t.byTenant[tenant][name], t.tenants.get(tenant)
	if role == nil || owner == nil || owner.ID != role.TenantID {
		return site.Role{}, false
	}
	return *role, true
}

// names returns, in order, the stored roles that are in force, or else those that are left over.
func (t *roleTable) names(tenant string, inForce bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.byTenant[tenant])), func(name string) bool {
		_, found := t.get(tenant, name)
		return found != inForce
	})
}

// of returns a caller's roles by tenant, each in order of name.
func (t *roleTable) of(caller site.Caller) map[string][]site.Role {
	roles := map[string][]site.Role{}
	for _, id := range listing(caller, t.byEntity, t.byGroup) {
		tenant, name, _ := strings.Cut(id, ".")
		if role, found := t.get(tenant, name); found {
			roles[tenant] = append(roles[tenant], role)
		}
	}
	return roles
}

// apply takes a role's ID, <tenant>.<role>, and nil for a role that is not in storage.
func (t *roleTable) apply(id string, role *site.Role) {
	tenant, name, _ := strings.Cut(id, ".")
	if old := t.byTenant[tenant][name]; old != nil {
		t.byEntity.set(id, false, old.EntityIDs...)
		t.byGroup.set(id, false, old.GroupIDs...)
		delete(t.byTenant[tenant], name)
	}
	if role == nil {
		return
	}
	setNested(t.byTenant, tenant, name, role)
	t.byEntity.set(id, true, role.EntityIDs...)
	t.byGroup.set(id, true, role.GroupIDs...)
}

// eraseRoles removes the records of roles that are no longer in force.
func eraseRoles(tenant string, names []string) []write {
	var writes []write
	for _, name := range names {
		writes = append(writes, write{key: rolePath(tenant, name)})
	}
	return writes
}

func rolePath(tenant, role string) string { return rolesPrefix + tenant + "." + role }
