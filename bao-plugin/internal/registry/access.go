package registry

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Scope is a tenant that does not change or go away until it is released.
type Scope struct {
	Config site.Config
	Tenant site.Tenant

	registry *Registry
	bound    bool // Whether the caller is the tenant's own.
}

// Hold returns the scope of a tenant, which the caller must release. With a caller, the tenant must be the caller's
// own; without one, the host's ACL has decided.
func (r *Registry) Hold(ctx context.Context, name string, caller *site.Caller) (*Scope, error) {
	if err := site.CheckName("tenant", name); err != nil {
		return nil, err
	}
	r.gate(name).RLock()
	scope, err := view(ctx, r, func(s *state) (*Scope, error) {
		tenant := s.tenants[name].Tenant
		switch {
		case caller != nil && (tenant == nil || !tenant.Admits(*caller)):
			// One answer for both, so that a caller cannot learn which tenants there are.
			return nil, refusal.Forbidden("entity %s does not belong to a tenant named %s: check the name, or ask the operator to add the entity to its entity_ids", caller.EntityID, name)
		case tenant == nil:
			return nil, refusal.NotFound("there is no tenant %s: check the name, or write tenants/%s first", name, name)
		}
		return &Scope{Config: *s.config, Tenant: *tenant, registry: r, bound: caller != nil}, nil
	})
	if err != nil {
		r.gate(name).RUnlock()
	}
	return scope, err
}

// Release lets the tenant change again.
func (s *Scope) Release() { s.registry.gate(s.Tenant.Name).RUnlock() }

// BindsGroups reports whether any tenant lists a group. If none does, a caller's groups need not be looked up.
func (r *Registry) BindsGroups(ctx context.Context) (bool, error) {
	return view(ctx, r, func(s *state) (bool, error) { return len(s.byGroup) > 0, nil })
}

// TenantOf returns the name of the one tenant that a caller belongs to.
func (r *Registry) TenantOf(ctx context.Context, caller site.Caller) (string, error) {
	return view(ctx, r, func(s *state) (string, error) {
		found := map[string]struct{}{}
		maps.Copy(found, s.byEntity[caller.EntityID])
		for _, group := range caller.GroupIDs {
			maps.Copy(found, s.byGroup[group])
		}
		names := slices.Sorted(maps.Keys(found))
		switch len(names) {
		case 0:
			return "", refusal.Forbidden("entity %s belongs to no tenant: ask the operator to add it to a tenant's entity_ids, or one of its groups to group_ids", caller.EntityID)
		case 1:
			return names[0], nil
		}
		const listed = 10
		return "", refusal.Invalid("entity %s belongs to %d tenants (among them %s): name one, with as/<tenant> in place of self, and as/<tenant>/sign in place of sign",
			caller.EntityID, len(names), strings.Join(names[:min(len(names), listed)], ", "))
	})
}
