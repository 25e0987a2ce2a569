package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// acmeSession is a request that an account has signed. Its tenant, its role and the account stay as they are meanwhile.
type acmeSession struct {
	acmeCall
	payload acme.Payload
	key     acme.Key // Of the account's keys, the one that signed.
	account *acmestore.Account
	scope   *tenancy.Scope
	desk    acmestore.Tenant
}

type sessionHandler func(context.Context, acmeSession) (acmeReply, error)

// share is what keeps the account to its names and its role.
func (s acmeSession) share() profile.Share {
	return profile.Share{Workload: s.scope.Workload, Only: s.account.Names}
}

var (
	errAccountGone = acme.AccountDoesNotExist.Because("there is no such account, or it has ended with its tenant or role: register again, with a new id and key from acme-eab")
	errDeactivated = acme.Unauthorized.Because("the account is deactivated: register with a new account key, and a new id and key from acme-eab").WithStatus(http.StatusUnauthorized)
)

func (b *backend) parseJWS(c acmeCall) (*acme.JWS, error) {
	return acme.ParseRequest(c.request.Data, c.url(c.request.Path), &b.nonces)
}

// asAccount runs a handler for the account that signed the request.
func (b *backend) asAccount(handle sessionHandler) acmeHandler {
	return func(ctx context.Context, c acmeCall) (acmeReply, error) {
		jws, err := b.parseJWS(c)
		if err != nil {
			return acmeReply{}, err
		}
		return b.runSession(ctx, c, jws, handle)
	}
}

// runSession checks the signature before it takes any lock, so that a stranger cannot hold a tenant up.
func (b *backend) runSession(ctx context.Context, c acmeCall, jws *acme.JWS, handle sessionHandler) (acmeReply, error) {
	if jws.KeyID == "" {
		return acmeReply{}, acme.Malformed.Because("this request needs an account: send its URL as kid, in place of jwk")
	}
	id, isOurs := strings.CutPrefix(jws.KeyID, c.url(acmeAccount))
	signer, err := b.enrollment.Account(ctx, acmestore.ID(id))
	switch {
	case err != nil:
		return acmeReply{}, err
	case !isOurs || signer == nil || !signer.Registered():
		return acmeReply{}, errAccountGone
	}
	s := acmeSession{acmeCall: c}
	s.payload, s.key, err = jws.VerifyAny(signer.Key, signer.FurtherKeys)
	if err != nil {
		return acmeReply{}, err
	}
	if s.scope, err = b.holdFor(ctx, signer.ID.Tenant(), signer.Holder); err != nil {
		return acmeReply{}, err
	}
	defer s.scope.Release()
	s.desk = b.enrollment.Open(s.scope.Tenant.ID)
	defer s.desk.Close()
	switch s.account, err = s.desk.Account(ctx, signer.ID); {
	case err != nil:
		return acmeReply{}, err
	case s.account == nil:
		return acmeReply{}, errAccountGone
	case s.account.Deactivated:
		return acmeReply{}, errDeactivated
	case !s.account.HasKey(s.key):
		return acmeReply{}, acme.Unauthorized.Because("the account's key has just changed: sign with the new one")
	}
	return handle(ctx, s)
}

// holdFor returns the scope that an account acts in now, which the caller must release, or errAccountGone.
func (b *backend) holdFor(ctx context.Context, id site.TenantID, holder acmestore.Holder) (*tenancy.Scope, error) {
	tenant, err := b.registry.TenantByID(ctx, id)
	if err != nil {
		return nil, err
	}
	if tenant == nil {
		return nil, errAccountGone
	}
	scope, err := b.registry.Hold(ctx, tenant.Name, nil)
	if err != nil {
		return nil, goneIfMissing(err)
	}
	switch {
	case scope.Tenant.ID != id:
		err = errAccountGone
	case holder.Role != "":
		scope.Workload, err = b.workloadOf(ctx, scope, holder)
	case holder.Administrator != "":
		err = b.requireAdministrator(ctx, scope.Tenant, holder.Administrator)
	}
	if err != nil {
		scope.Release()
		return nil, err
	}
	return scope, nil
}

func (b *backend) requireAdministrator(ctx context.Context, tenant site.Tenant, entityID string) error {
	caller, err := b.identify(ctx, entityID)
	if err != nil {
		return err
	}
	if caller == nil || !tenant.Admits(*caller) {
		return errAccountGone
	}
	return nil
}

// workloadOf gives a holder the one role that its account was made under, whatever else the entity has become.
func (b *backend) workloadOf(ctx context.Context, scope *tenancy.Scope, holder acmestore.Holder) (*site.Workload, error) {
	role, err := scope.Role(ctx, holder.Role)
	if err != nil {
		return nil, goneIfMissing(err)
	}
	// No token stands between an account and the engine, so nothing else would notice what has become of the entity.
	entity, err := b.System().EntityInfo(holder.EntityID)
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking up entity %s: %w", holder.EntityID, err)
	case entity == nil || role.ID != holder.RoleID:
		return nil, errAccountGone
	}
	caller := site.Caller{EntityID: holder.EntityID}
	if !slices.Contains(role.EntityIDs, holder.EntityID) {
		if caller, err = b.caller(ctx, holder.EntityID); err != nil {
			return nil, err
		}
	}
	switch {
	case !role.Admits(caller):
		return nil, errAccountGone
	case entity.Disabled:
		return nil, refusal.Forbidden("the account was made for entity %s, which is disabled: ask the operator to enable it", holder.EntityID)
	}
	return &site.Workload{Caller: caller, Roles: []site.Role{role}}, nil
}

func goneIfMissing(err error) error {
	if refusal.Status(err) == http.StatusNotFound {
		return errAccountGone
	}
	return err
}

// holderGone reports whether the accounts of a tenant, or of one of its workloads, have ended.
func (b *backend) holderGone(ctx context.Context, tenant site.TenantID, holder acmestore.Holder) (bool, error) {
	scope, err := b.holdFor(ctx, tenant, holder)
	if err == nil {
		scope.Release()
	}
	return meansGone(err)
}

// holderLeft is holderGone for a caller that holds the tenant.
func (b *backend) holderLeft(ctx context.Context, scope *tenancy.Scope, holder acmestore.Holder) (bool, error) {
	if holder.Role == "" {
		return false, nil
	}
	_, err := b.workloadOf(ctx, scope, holder)
	return meansGone(err)
}

// meansGone takes a refusal, which is that of a disabled entity, for neither an end nor a fault.
func meansGone(err error) (bool, error) {
	if _, refused := errors.AsType[*refusal.Error](err); refused || errors.Is(err, errAccountGone) {
		return !refused, nil
	}
	return false, err
}
