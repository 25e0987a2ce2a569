package tenancy

import (
	"cmp"
	"context"
	"crypto/rand"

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
	unlock, err := r.lockRole(ctx, tenant, name)
	if err != nil {
		return site.Role{}, err
	}
	defer unlock()

	var owner *site.Tenant
	var old site.Role
	var found bool
	err = r.inspect(ctx, func(s *state) (err error) {
		owner, _, err = s.admit(tenant, nil)
		old, found = s.roles.get(tenant, name)
		return err
	})
	if err != nil {
		return site.Role{}, err
	}
	role := old
	if !found {
		role = site.Role{TenantID: owner.ID, Name: name, ID: rand.Text()}
	}
	if err := edit(*owner, &role); err != nil {
		return site.Role{}, err
	}
	if err := role.Check(); err != nil || same(&old, &role) {
		return role, err
	}
	if err := r.removeCredsOutside(ctx, tenant, role); err != nil {
		return site.Role{}, err
	}
	return role, r.commit(ctx, write{rolePath(tenant, name), &record{Role: &role}})
}

// Delete deletes a role, if there is one, and its creds.
func (r Roles) Delete(ctx context.Context, tenant, name string) error {
	unlock, err := r.lockRole(ctx, tenant, name)
	if err != nil {
		return err
	}
	defer unlock()

	stored, err := view(ctx, r.db, func(s *state) (bool, error) { return s.roles.byTenant[tenant][name] != nil, nil })
	if err != nil || !stored {
		return err
	}
	if err := r.removeCredsOutside(ctx, tenant, site.Role{Name: name}); err != nil {
		return err
	}
	return r.commit(ctx, write{key: rolePath(tenant, name)})
}

// lockRole waits for the requests that act under the role as it was.
func (r Roles) lockRole(ctx context.Context, tenant, name string) (unlock func(), err error) {
	if err := cmp.Or(site.CheckName("tenant", tenant), site.CheckName("role", name)); err != nil {
		return nil, err
	}
	return r.lockTenant(ctx, tenant)
}

// removeCredsOutside deletes the creds that a role no longer allows. This goes before the role's own write, so that no key
// outlives its role, wherever the writes stop.
func (r Roles) removeCredsOutside(ctx context.Context, tenant string, role site.Role) error {
	return r.removeCreds(ctx, tenant, func(key site.Key) bool {
		return key.Holder != nil && key.Holder.Role == role.Name && !role.StillAllows(key)
	})
}
