package backend

import (
	"context"
	"fmt"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// door is one of the ways that a path reaches a tenant.
type door struct {
	pattern  string
	name     string
	segments fields
	// named doors have the tenant in the path. Otherwise it is the caller's only tenant.
	named bool
	// bound doors admit only the tenant's own callers. Otherwise the host's ACL decides alone.
	bound bool
}

var (
	tenantSegment = fields{"tenant": field(framework.TypeString, "The tenant's name: one DNS label in lower case.")}

	operatorDoor = door{pattern: "tenants/" + segment("tenant"), name: "tenant", segments: tenantSegment, named: true}
	selfDoor     = door{pattern: site.Self, name: "self", bound: true}
	asDoor       = door{pattern: "as/" + segment("tenant"), name: "as-tenant", segments: tenantSegment, named: true, bound: true}

	doors = []door{operatorDoor, selfDoor, asDoor}
)

type scopedHandler func(context.Context, *call, *tenancy.Scope) (*logical.Response, error)

// within runs a handler in the scope of the tenant that a door leads to. It refuses workloads.
func (b *backend) within(d door, handle scopedHandler) handler {
	return b.holding(d, b.registry.Hold, handle)
}

// withinShare is within that admits workloads too. The handler must keep scope.Workload to its roles.
func (b *backend) withinShare(d door, handle scopedHandler) handler {
	return b.holding(d, b.registry.HoldShare, handle)
}

type holder func(ctx context.Context, tenant string, caller *site.Caller) (*tenancy.Scope, error)

func (b *backend) holding(d door, hold holder, handle scopedHandler) handler {
	return func(ctx context.Context, c *call) (*logical.Response, error) {
		scope, err := b.reach(ctx, c, d, hold)
		if err != nil {
			return nil, err
		}
		defer scope.Release()
		return handle(ctx, c, scope)
	}
}

// enter returns the scope that within would give a handler. The caller must release it.
func (b *backend) enter(ctx context.Context, c *call, d door) (*tenancy.Scope, error) {
	return b.reach(ctx, c, d, b.registry.Hold)
}

func (b *backend) reach(ctx context.Context, c *call, d door, hold holder) (*tenancy.Scope, error) {
	name := get[string](c, "tenant")
	if !d.bound {
		return hold(ctx, name, nil)
	}
	caller, err := b.caller(ctx, c.request.EntityID)
	if err != nil {
		return nil, err
	}
	if !d.named {
		if name, err = b.registry.TenantOf(ctx, caller); err != nil {
			return nil, err
		}
	}
	return hold(ctx, name, &caller)
}

// caller uses the entity and its groups alone. Display names and alias metadata can be chosen by whoever logs in.
func (b *backend) caller(ctx context.Context, entityID string) (site.Caller, error) {
	caller := site.Caller{EntityID: entityID}
	if entityID == "" {
		return caller, refusal.New(api.CodeNoEntity, "this token has no entity, so it belongs to no tenant: log in through an auth method, or as the operator use tenants/<tenant> and sign/<tenant>")
	}
	if needed, err := b.registry.BindsGroups(ctx); !needed {
		return caller, err
	}
	groups, err := b.System().GroupsForEntity(entityID)
	if err != nil {
		return caller, fmt.Errorf("looking up the groups of entity %s: %w", entityID, err)
	}
	for _, group := range groups {
		caller.GroupIDs = append(caller.GroupIDs, group.ID)
	}
	return caller, nil
}

// identify is caller for an entity that is not making a request, so that the host has not checked it. It returns nil for
// one that is deleted or disabled.
func (b *backend) identify(ctx context.Context, entityID string) (*site.Caller, error) {
	entity, err := b.System().EntityInfo(entityID)
	if err != nil {
		return nil, fmt.Errorf("looking up entity %s: %w", entityID, err)
	}
	if entity == nil || entity.Disabled {
		return nil, nil
	}
	caller, err := b.caller(ctx, entityID)
	if err != nil {
		return nil, err
	}
	return &caller, nil
}

// namesWithin is within for a listing.
func (b *backend) namesWithin(d door, names func(*tenancy.Scope, context.Context) ([]string, error)) func(context.Context, *call) ([]string, error) {
	return func(ctx context.Context, c *call) ([]string, error) {
		scope, err := b.enter(ctx, c, d)
		if err != nil {
			return nil, err
		}
		defer scope.Release()
		return names(scope, ctx)
	}
}
