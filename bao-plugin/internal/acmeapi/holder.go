package acmeapi

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// An account lasts only as long as its tenant, and as its holder belongs there. No token stands between an account and
// the engine, so these checks are all that notices what has become of the holder.

// openSession returns the session in which an account acts now, which the caller must release, or errAccountGone.
func (a Accounts) openSession(ctx context.Context, tenant site.TenantID, holder acmestore.Holder) (*tenancy.Session, error) {
	session, err := a.Access.ByID(ctx, tenant)
	switch {
	case err != nil:
		return nil, err
	case session == nil:
		return nil, errAccountGone
	case holder.Role != "":
		session.Workload, err = a.workloadOf(ctx, session, holder)
	case holder.Administrator != "":
		err = a.requireAdministrator(ctx, session.Tenant, holder.Administrator)
	}
	if err != nil {
		session.Release()
		return nil, err
	}
	return session, nil
}

func (a Accounts) requireAdministrator(ctx context.Context, tenant site.Tenant, entityID string) error {
	caller, err := a.Access.Identify(ctx, entityID)
	if err != nil {
		return err
	}
	if caller == nil || !tenant.Admits(*caller) {
		return errAccountGone
	}
	return nil
}

// workloadOf gives a holder the one role that its account was made under, whatever else the entity has become.
func (a Accounts) workloadOf(ctx context.Context, session *tenancy.Session, holder acmestore.Holder) (*site.Workload, error) {
	role, err := session.Role(ctx, holder.Role)
	if refusal.CodeOf(err) == api.CodeNotFound {
		return nil, errAccountGone
	}
	if err != nil {
		return nil, err
	}
	entity, err := a.Identities.Entity(holder.EntityID)
	if err != nil {
		return nil, err
	}
	if entity == tenancy.EntityDeleted || role.ID != holder.RoleID {
		return nil, errAccountGone
	}
	caller := site.Caller{EntityID: holder.EntityID}
	if !role.Admits(caller) { // Only then are its groups worth a call to the host.
		caller, err = a.Access.Caller(ctx, holder.EntityID)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case !role.Admits(caller):
		return nil, errAccountGone
	case entity == tenancy.EntityDisabled:
		return nil, refusal.Forbidden("the account was made for entity %s, which is disabled: ask the operator to enable it",
			holder.EntityID)
	}
	return &site.Workload{Caller: caller, Roles: []site.Role{role}}, nil
}

// holderGone reports whether the accounts of a tenant, or of one of its workloads, have ended.
func (a Accounts) holderGone(ctx context.Context, tenant site.TenantID, holder acmestore.Holder) (bool, error) {
	session, err := a.openSession(ctx, tenant, holder)
	if err == nil {
		session.Release()
	}
	return meansGone(err)
}

// holderGoneFrom is holderGone for a caller that has a session with the tenant already.
func (a Accounts) holderGoneFrom(ctx context.Context, session *tenancy.Session, holder acmestore.Holder) (bool, error) {
	if holder.Role == "" {
		return false, nil
	}
	_, err := a.workloadOf(ctx, session, holder)
	return meansGone(err)
}

func meansGone(err error) (bool, error) {
	switch {
	case errors.Is(err, errAccountGone):
		return true, nil
	case refusal.Is(err):
		return false, nil // The entity is disabled, and its accounts work again once it is enabled.
	}
	return false, err
}
