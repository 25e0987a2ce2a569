package tenancy

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// RoleNames returns the names of the tenant's roles, in order.
func (s *Session) RoleNames(ctx context.Context) ([]string, error) {
	return view(ctx, s.db, func(state *state) ([]string, error) { return state.roles.names(s.Tenant.Name, true), nil })
}

// Role returns one of the tenant's roles.
func (s *Session) Role(ctx context.Context, name string) (site.Role, error) {
	if err := site.CheckName("role", name); err != nil {
		return site.Role{}, err
	}
	return view(ctx, s.db, func(state *state) (site.Role, error) {
		role, found := state.roles.get(s.Tenant.Name, name)
		if !found {
			return site.Role{}, refusal.NotFound("tenant %s has no role %s: list roles/ to see those that it has", s.Tenant.Name, name)
		}
		return role, nil
	})
}

// Roles is the operator's changes to roles. They lock the tenant, so they cannot be made within a Session.
type Roles struct{ *db }

// Write lets edit change a role, or a new one, and stores it if it meets the rules. The creds that the role would
// no longer give are deleted.
func (r Roles) Write(ctx context.Context, tenant, name string, edit func(site.Tenant, *site.Role) error) (site.Role, error) {
	var role site.Role
	err := r.changeRole(ctx, tenant, name, func(s *state) ([]write, error) {
		owner := s.tenants.get(tenant)
		if owner == nil {
			return nil, noTenant(tenant)
		}
		old, found := s.roles.get(tenant, name)
		role = old
		if !found {
			role = site.Role{TenantID: owner.ID, Name: name, ID: rand.Text()}
		}
		if err := edit(*owner, &role); err != nil {
			return nil, err
		}
		if err := role.Check(); err != nil || same(&old, &role) {
			return nil, err
		}
		return append(s.removeCredsOutside(tenant, role), write{rolePath(tenant, name), &record{Role: &role}}), nil
	})
	return role, err
}

// Delete deletes a role, if there is one, and its creds.
func (r Roles) Delete(ctx context.Context, tenant, name string) error {
	return r.changeRole(ctx, tenant, name, func(s *state) ([]write, error) {
		if _, stored := s.roles.byTenant[tenant][name]; !stored {
			return nil, nil
		}
		return append(s.removeCredsOutside(tenant, site.Role{Name: name}), write{key: rolePath(tenant, name)}), nil
	})
}

// changeRole waits for the requests that act under the role as it was.
func (r Roles) changeRole(ctx context.Context, tenant, name string, plan func(*state) ([]write, error)) error {
	if err := site.CheckName("tenant", tenant); err != nil {
		return err
	}
	if err := site.CheckName("role", name); err != nil {
		return err
	}
	lock := r.tenantLock(tenant)
	lock.Lock()
	defer lock.Unlock()
	return r.change(ctx, func(s *state, _ time.Time) ([]write, error) { return plan(s) })
}

// removeCredsOutside deletes the creds that a role no longer allows. These writes go before the role's own, so that no key
// outlives its role, wherever the writes stop.
func (s *state) removeCredsOutside(tenant string, role site.Role) []write {
	return s.keys.removeWhere(tenant, func(key site.Key) bool {
		return key.Holder != nil && key.Holder.Role == role.Name && !role.StillAllows(key)
	})
}
