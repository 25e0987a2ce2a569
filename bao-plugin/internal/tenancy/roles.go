package tenancy

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Roles returns the names of the tenant's roles, in order.
func (s *Scope) Roles(ctx context.Context) ([]string, error) {
	return view(ctx, s.registry, func(state *state) ([]string, error) { return state.roleNames(s.Tenant.Name, true), nil })
}

// Role returns one of the tenant's roles.
func (s *Scope) Role(ctx context.Context, name string) (site.Role, error) {
	if err := site.CheckName("role", name); err != nil {
		return site.Role{}, err
	}
	return view(ctx, s.registry, func(state *state) (site.Role, error) {
		role, found := state.role(s.Tenant.Name, name)
		if !found {
			return site.Role{}, refusal.NotFound("tenant %s has no role %s: list roles/ to see those that it has", s.Tenant.Name, name)
		}
		return role, nil
	})
}

// WriteRole lets edit change a role, or a new one, and stores it if it meets the rules. The creds that the role would
// no longer give are deleted.
func (r *Registry) WriteRole(ctx context.Context, tenant, name string, edit func(site.Tenant, *site.Role) error) (site.Role, error) {
	var role site.Role
	err := r.changeRole(ctx, tenant, name, func(s *state) ([]write, error) {
		owner := s.tenants[tenant].Tenant
		if owner == nil {
			return nil, noTenant(tenant)
		}
		old, found := s.role(tenant, name)
		if role = old; !found {
			role = site.Role{TenantID: owner.ID, Name: name, ID: rand.Text()}
		}
		if err := edit(*owner, &role); err != nil {
			return nil, err
		}
		if err := role.Check(); err != nil || same(&old, &role) {
			return nil, err
		}
		return append(s.recallFromWorkloads(tenant, role), write{rolePath(tenant, name), &record{Role: &role}}), nil
	})
	return role, err
}

// DeleteRole deletes a role, if there is one, and its creds.
func (r *Registry) DeleteRole(ctx context.Context, tenant, name string) error {
	return r.changeRole(ctx, tenant, name, func(s *state) ([]write, error) {
		if _, stored := s.roles[tenant][name]; !stored {
			return nil, nil
		}
		return append(s.recallFromWorkloads(tenant, site.Role{Name: name}), write{key: rolePath(tenant, name)}), nil
	})
}

// changeRole waits for the requests that act under the role as it was.
func (r *Registry) changeRole(ctx context.Context, tenant, name string, plan func(*state) ([]write, error)) error {
	if err := site.CheckName("tenant", tenant); err != nil {
		return err
	}
	if err := site.CheckName("role", name); err != nil {
		return err
	}
	gate := r.gate(tenant)
	gate.Lock()
	defer gate.Unlock()
	return r.change(ctx, func(s *state, _ time.Time) ([]write, error) { return plan(s) })
}

// role ignores a role that is left over from a tenant that is gone.
func (s *state) role(tenant, name string) (site.Role, bool) {
	role, owner := s.roles[tenant][name], s.tenants[tenant].Tenant
	if role == nil || owner == nil || owner.ID != role.TenantID {
		return site.Role{}, false
	}
	return *role, true
}

// roleNames returns, in order, the stored roles that are in force, or else those that are left over.
func (s *state) roleNames(tenant string, inForce bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.roles[tenant])), func(name string) bool {
		_, found := s.role(tenant, name)
		return found != inForce
	})
}

// rolesOf returns a caller's roles by tenant, each in order of name.
func (s *state) rolesOf(caller site.Caller) map[string][]site.Role {
	roles := map[string][]site.Role{}
	for _, id := range listing(caller, s.roleByEntity, s.roleByGroup) {
		tenant, name, _ := strings.Cut(id, ".")
		if role, found := s.role(tenant, name); found {
			roles[tenant] = append(roles[tenant], role)
		}
	}
	return roles
}

// eraseRoles removes the records of roles that are no longer in force.
func eraseRoles(tenant string, names []string) []write {
	var writes []write
	for _, name := range names {
		writes = append(writes, write{key: rolePath(tenant, name)})
	}
	return writes
}

// applyRole takes a role's ID, <tenant>.<role>, and nil for a role that is not in storage.
func (s *state) applyRole(id string, role *site.Role) {
	tenant, name, _ := strings.Cut(id, ".")
	if old := s.roles[tenant][name]; old != nil {
		s.roleByEntity.set(id, false, old.EntityIDs...)
		s.roleByGroup.set(id, false, old.GroupIDs...)
		delete(s.roles[tenant], name)
	}
	if role == nil {
		return
	}
	if s.roles[tenant] == nil {
		s.roles[tenant] = map[string]*site.Role{}
	}
	s.roles[tenant][name] = role
	s.roleByEntity.set(id, true, role.EntityIDs...)
	s.roleByGroup.set(id, true, role.GroupIDs...)
}

func rolePath(tenant, role string) string { return rolesPrefix + tenant + "." + role }
