package tenancy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Session is a caller acting for a tenant. The tenant and its roles do not change or go away until it is released.
type Session struct {
	Config site.Config
	Tenant site.Tenant
	// Caller is nil for the operator.
	Caller *site.Caller
	// Workload is nil for the operator and for the tenant's administrators.
	Workload *site.Workload
	// Requester is set by whoever goes on to ask for a certificate or for ACME credentials, and is stored with them.
	Requester site.Requester

	db     *db
	unlock func()
}

// Release lets the tenant change again.
func (s *Session) Release() { s.unlock() }

// Access decides who may act for a tenant, and opens sessions.
type Access struct {
	*db
	identities Identities
}

// AsAdministrator opens a session, which must be released. The caller must be one of the tenant's administrators, or nil
// for the operator, whom the host's ACL has admitted.
func (a Access) AsAdministrator(ctx context.Context, name string, caller *site.Caller) (*Session, error) {
	session, err := a.AsMember(ctx, name, caller)
	if err == nil && session.Workload != nil {
		session.Release()
		return nil, refusal.Forbidden("entity %s has only a role in tenant %s, which lets it read self and use sign, creds, "+
			"acme-eab and revoke: leave this to one of the tenant's administrators", caller.EntityID, name)
	}
	return session, err
}

// AsMember is AsAdministrator that admits workloads too. Whoever calls it must keep Session.Workload to its roles.
func (a Access) AsMember(ctx context.Context, name string, caller *site.Caller) (*Session, error) {
	unlock, err := a.sessions.Share(ctx, name)
	if err != nil {
		return nil, err
	}
	session, err := view(ctx, a.db, func(s *state) (*Session, error) {
		tenant, workload, err := s.admit(name, caller)
		if err != nil {
			return nil, err
		}
		return &Session{Config: *s.config, Tenant: *tenant, Caller: caller, Workload: workload, db: a.db, unlock: unlock}, nil
	})
	if err != nil {
		unlock()
	}
	return session, err
}

// Admit refuses whom AsMember would, but waits for nothing. It returns the tenant's ID.
func (a Access) Admit(ctx context.Context, actor Actor) (site.TenantID, error) {
	return view(ctx, a.db, func(s *state) (site.TenantID, error) {
		tenant, _, err := s.admit(actor.Tenant, actor.Caller)
		if err != nil {
			return site.TenantID{}, err
		}
		return tenant.ID, nil
	})
}

// admit returns no workload for the operator and for the tenant's administrators.
func (s *state) admit(name string, caller *site.Caller) (*site.Tenant, *site.Workload, error) {
	if err := site.CheckName("tenant", name); err != nil {
		return nil, nil, err
	}
	tenant := s.tenants.get(name)
	switch {
	case caller == nil && tenant == nil:
		return nil, nil, noTenant(name)
	case caller == nil, tenant != nil && tenant.Admits(*caller):
		return tenant, nil, nil
	}
	roles := s.roles.of(*caller)[name]
	if len(roles) == 0 {
		// The same answer if there is no such tenant, so that a caller cannot learn which tenants there are.
		return nil, nil, refusal.Forbidden("entity %s does not belong to a tenant named %s: "+
			"check the name, or ask the operator to add the entity to its entity_ids", caller.EntityID, name)
	}
	return tenant, &site.Workload{Caller: *caller, Roles: roles}, nil
}

// ByID opens the operator's session with the tenant that has an ID. It returns nil if that tenant is gone.
func (a Access) ByID(ctx context.Context, id site.TenantID) (*Session, error) {
	name, err := view(ctx, a.db, func(s *state) (string, error) {
		name, _ := s.tenants.byID.other(id, "")
		return name, nil
	})
	if err != nil || name == "" {
		return nil, err
	}
	// The tenant may be deleted, and even made again, before it is locked.
	session, err := a.AsAdministrator(ctx, name, nil)
	switch {
	case refusal.CodeOf(err) == api.CodeUnknownTenant:
		return nil, nil
	case err != nil:
		return nil, err
	case session.Tenant.ID != id:
		session.Release()
		return nil, nil
	}
	return session, nil
}

func noTenant(name string) error {
	return refusal.New(api.CodeUnknownTenant, "there is no tenant %s: check the name, or write tenants/%s first", name, name)
}

// TenantOf returns the name of the one tenant that a caller administers or has a role in.
func (a Access) TenantOf(ctx context.Context, caller site.Caller) (string, error) {
	return view(ctx, a.db, func(s *state) (string, error) {
		names := slices.AppendSeq(listing(caller, s.tenants.byEntity, s.tenants.byGroup), maps.Keys(s.roles.of(caller)))
		slices.Sort(names)
		names = slices.Compact(names)
		switch len(names) {
		case 0:
			return "", refusal.New(api.CodeNoTenant, "entity %s belongs to no tenant: "+
				"ask the operator to add it to a tenant's entity_ids, or one of its groups to group_ids", caller.EntityID)
		case 1:
			return names[0], nil
		}
		const listed = 10
		return "", refusal.New(api.CodeAmbiguousTenant, "entity %s belongs to %d tenants (among them %s): "+
			"name one, with as/<tenant> in place of self, and as/<tenant>/sign in place of sign",
			caller.EntityID, len(names), strings.Join(names[:min(len(names), listed)], ", "))
	})
}
