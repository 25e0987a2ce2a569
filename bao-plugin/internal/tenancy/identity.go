package tenancy

import (
	"context"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Identities is the host's identity store. Each call crosses to the host, and none is made under a lock of the db but
// a tenant's.
type Identities interface {
	// Entity returns what has become of an entity.
	Entity(id string) (EntityState, error)
	// EntityName returns an entity's name, or "" if it is deleted.
	EntityName(id string) (string, error)
	// Groups returns the IDs of an entity's groups, with those that it inherits.
	Groups(entityID string) ([]string, error)
}

// EntityState says whether an entity can still log in.
type EntityState int

// The states of an entity.
const (
	EntityDeleted EntityState = iota
	EntityDisabled
	EntityEnabled
)

// Caller identifies the entity that makes a request. It uses the entity and its groups alone, because display names and
// alias metadata can be chosen by whoever logs in.
func (a Access) Caller(ctx context.Context, entityID string) (site.Caller, error) {
	caller := site.Caller{EntityID: entityID}
	if entityID == "" {
		return caller, refusal.New(api.CodeNoEntity, "this token has no entity, so it belongs to no tenant: "+
			"log in through an auth method, or as the operator use tenants/<tenant> and sign/<tenant>")
	}
	// While no tenant or role lists a group, the call to the host is saved.
	groupsMatter, err := view(ctx, a.db, func(s *state) (bool, error) { return len(s.tenants.byGroup)+len(s.roles.byGroup) > 0, nil })
	if err != nil || !groupsMatter {
		return caller, err
	}
	caller.GroupIDs, err = a.identities.Groups(entityID)
	return caller, err
}

// Identify is Caller for an entity that is not making a request, so that the host has not checked it. It returns nil for
// one that is deleted or disabled.
func (a Access) Identify(ctx context.Context, entityID string) (*site.Caller, error) {
	state, err := a.identities.Entity(entityID)
	if err != nil || state != EntityEnabled {
		return nil, err
	}
	caller, err := a.Caller(ctx, entityID)
	if err != nil {
		return nil, err
	}
	return &caller, nil
}
