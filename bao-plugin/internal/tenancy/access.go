package tenancy

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Scope is a tenant that does not change or go away until it is released.
type Scope struct {
	Config site.Config
	Tenant site.Tenant
	// Caller is nil for the operator.
	Caller *site.Caller
	// Workload is nil for the operator and for the tenant's administrators.
	Workload *site.Workload

	registry *Registry
}

// Hold returns the scope of a tenant, which the caller must release. With a caller, that must be one of the tenant's
// administrators; without one, the host's ACL has decided.
func (r *Registry) Hold(ctx context.Context, name string, caller *site.Caller) (*Scope, error) {
	scope, err := r.HoldShare(ctx, name, caller)
	if err == nil && scope.Workload != nil {
		scope.Release()
		return nil, refusal.Forbidden("entity %s has only a role in tenant %s, which lets it read self and use sign, creds, acme-eab and revoke: leave this to one of the tenant's administrators", caller.EntityID, name)
	}
	return scope, err
}

// HoldShare is Hold that admits workloads too. Whoever calls it must keep Scope.Workload to its roles.
func (r *Registry) HoldShare(ctx context.Context, name string, caller *site.Caller) (*Scope, error) {
	if err := site.CheckName("tenant", name); err != nil {
		return nil, err
	}
	r.gate(name).RLock()
	scope, err := view(ctx, r, func(s *state) (*Scope, error) {
		tenant := s.tenants[name].Tenant
		var workload *site.Workload
		switch {
		case caller != nil && (tenant == nil || !tenant.Admits(*caller)):
			workload = &site.Workload{Caller: *caller, Roles: s.rolesOf(*caller)[name]}
			if len(workload.Roles) == 0 {
				// The same answer if there is no such tenant, so that a caller cannot learn which tenants there are.
				return nil, refusal.Forbidden("entity %s does not belong to a tenant named %s: check the name, or ask the operator to add the entity to its entity_ids", caller.EntityID, name)
			}
		case tenant == nil:
			return nil, noTenant(name)
		}
		return &Scope{Config: *s.config, Tenant: *tenant, Caller: caller, Workload: workload, registry: r}, nil
	})
	if err != nil {
		r.gate(name).RUnlock()
	}
	return scope, err
}

func noTenant(name string) error {
	return refusal.New(api.CodeUnknownTenant, "there is no tenant %s: check the name, or write tenants/%s first", name, name)
}

// CheckRevoke refuses a workload whose roles do not cover all of a certificate. The certificate must be the tenant's.
func (s *Scope) CheckRevoke(leaf *x509.Certificate) error {
	if s.Workload != nil && !s.Workload.Owns(leaf) {
		return refusal.Forbidden("the certificate has a name or address outside the roles of entity %s: leave it to one of the tenant's administrators", s.Workload.EntityID)
	}
	return nil
}

// TenantByID returns the tenant that has an ID, or nil if it is gone.
func (r *Registry) TenantByID(ctx context.Context, id site.TenantID) (*site.Tenant, error) {
	return view(ctx, r, func(s *state) (*site.Tenant, error) {
		name, found := s.byID.other(id, "")
		if !found {
			return nil, nil
		}
		tenant := *s.tenants[name].Tenant
		return &tenant, nil
	})
}

// Release lets the tenant change again.
func (s *Scope) Release() { s.registry.gate(s.Tenant.Name).RUnlock() }

// BindsGroups reports whether any tenant or role lists a group. If none does, a caller's groups need not be looked up.
func (r *Registry) BindsGroups(ctx context.Context) (bool, error) {
	return view(ctx, r, func(s *state) (bool, error) { return len(s.byGroup)+len(s.roleByGroup) > 0, nil })
}

// TenantOf returns the name of the one tenant that a caller administers or has a role in.
func (r *Registry) TenantOf(ctx context.Context, caller site.Caller) (string, error) {
	return view(ctx, r, func(s *state) (string, error) {
		names := slices.AppendSeq(listing(caller, s.byEntity, s.byGroup), maps.Keys(s.rolesOf(caller)))
		slices.Sort(names)
		names = slices.Compact(names)
		switch len(names) {
		case 0:
			return "", refusal.New(api.CodeNoTenant, "entity %s belongs to no tenant: ask the operator to add it to a tenant's entity_ids, or one of its groups to group_ids", caller.EntityID)
		case 1:
			return names[0], nil
		}
		const listed = 10
		return "", refusal.New(api.CodeAmbiguousTenant, "entity %s belongs to %d tenants (among them %s): name one, with as/<tenant> in place of self, and as/<tenant>/sign in place of sign",
			caller.EntityID, len(names), strings.Join(names[:min(len(names), listed)], ", "))
	})
}

// listing returns, in order, the names that list a caller's entity or one of its groups.
func listing(caller site.Caller, byEntity, byGroup relation[string]) []string {
	found := map[string]struct{}{}
	maps.Copy(found, byEntity[caller.EntityID])
	for _, group := range caller.GroupIDs {
		maps.Copy(found, byGroup[group])
	}
	return slices.Sorted(maps.Keys(found))
}
