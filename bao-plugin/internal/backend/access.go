package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// tenantPrefix is one of the three ways in which a path names its tenant. Most of a tenant's paths exist under each.
type tenantPrefix struct {
	pattern string
	// name starts the routes' names in OpenAPI.
	name string
	// segments is nil if the path has no tenant in it, which is then the caller's only one.
	segments fields
	// operator is true if the host's ACL decides alone. Otherwise the caller must belong to the tenant.
	operator bool
}

var (
	tenantSegment = fields{"tenant": field(framework.TypeString, "The tenant's name: one DNS label in lower case.")}

	operatorPrefix = tenantPrefix{pattern: "tenants/" + segment("tenant"), name: "tenant", segments: tenantSegment, operator: true}
	selfPrefix     = tenantPrefix{pattern: site.Self, name: "self"}
	asPrefix       = tenantPrefix{pattern: "as/" + segment("tenant"), name: "as-tenant", segments: tenantSegment}

	tenantPrefixes = []tenantPrefix{operatorPrefix, selfPrefix, asPrefix}
)

// sessionHandler is a handler that acts for a tenant.
type sessionHandler func(context.Context, *call, *tenancy.Session) (*logical.Response, error)

// sessions turns a sessionHandler into a handler, which waits for the caller's turn, opens the session and releases it afterwards.
type sessions struct {
	access tenancy.Access
	queues *turns.Queues
}

// forAdministrators admits the operator and the tenant's administrators.
func (s sessions) forAdministrators(prefix tenantPrefix, handle sessionHandler) handler {
	return inSession(s, prefix, s.access.AsAdministrator, handle)
}

// forMembers admits workloads too. The handler must keep session.Workload to its roles.
func (s sessions) forMembers(prefix tenantPrefix, handle sessionHandler) handler {
	return inSession(s, prefix, s.access.AsMember, handle)
}

// unlessSuspended keeps a suspended tenant's own callers from a secret. They can still delete it, which is how it is revoked.
func unlessSuspended(handle sessionHandler) sessionHandler {
	return func(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
		err := session.CheckManages()
		if err != nil && c.request.Operation != logical.DeleteOperation {
			return nil, err
		}
		return handle(ctx, c, session)
	}
}

func inSession[T any](
	s sessions,
	prefix tenantPrefix,
	open func(context.Context, string, *site.Caller) (*tenancy.Session, error),
	handle func(context.Context, *call, *tenancy.Session) (T, error),
) func(context.Context, *call) (T, error) {
	return inTurn(s, prefix, func(ctx context.Context, c *call, actor tenancy.Actor) (T, error) {
		session, err := open(ctx, actor.Tenant, actor.Caller)
		if err != nil {
			var none T
			return none, err
		}
		defer session.Release()
		return handle(ctx, c, session)
	})
}

// actor returns who calls, and for which tenant. It does not check that the caller belongs to a tenant that the path names.
func (s sessions) actor(ctx context.Context, c *call, prefix tenantPrefix) (tenancy.Actor, error) {
	actor := tenancy.Actor{Tenant: get[string](c, "tenant")}
	if prefix.operator {
		return actor, nil
	}
	caller, err := s.access.Caller(ctx, c.request.EntityID)
	if err != nil {
		return actor, err
	}
	actor.Caller = &caller
	if prefix.segments == nil {
		actor.Tenant, err = s.access.TenantOf(ctx, caller)
	}
	return actor, err
}
