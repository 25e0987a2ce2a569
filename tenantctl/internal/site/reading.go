package site

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// readsAtOnce hides the time that a request spends on the way, and leaves OpenBao room for others.
const readsAtOnce = 8

// belongings is what OpenBao has of a tenant beside its own fields, as far as the file is about it.
type belongings struct {
	// entityNames has the names of the tenant's administrators, by their IDs.
	entityNames map[string]string
	// loginErr is a denial, for a tenant that is to have no login. Any other error stops the plan.
	login    *login
	loginErr error
	zones    map[string]*api.Zone
	roles    map[string]*api.Role
	peers    map[string]*api.Peer
}

// readTenants returns the live tenants, and reads the belongings of those and of the declared ones.
func (p *planner) readTenants(ctx context.Context, file *declaration.Site) (map[string]*api.Tenant, error) {
	listed, err := p.client.AllTenants(ctx)
	if err != nil {
		return nil, err
	}
	tenants := map[string]*api.Tenant{}
	p.belongings = map[string]*belongings{}
	for i, tenant := range listed {
		tenants[tenant.Name] = &listed[i].Tenant
		p.belongings[tenant.Name] = &belongings{entityNames: tenant.EntityNames}
	}

	toRead := slices.Clone(file.Lists["tenants"])
	for _, name := range undeclared(file.Object, "tenants", tenants) {
		// A tenant that is to go is read like one that is to lose its login.
		toRead = append(toRead, declaration.Object{Name: name, Fields: declaration.Fields{declaration.AppRole: declaration.Of(false)}})
	}
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, tenant := range toRead {
		if ctx.Err() != nil {
			break
		}
		found := cmp.Or(p.belongings[tenant.Name], &belongings{})
		p.belongings[tenant.Name] = found
		group.Go(func() error {
			p.reportProgress("tenants read", int(done.Add(1)-1), len(toRead))
			return p.readBelongings(ctx, tenant, tenants[tenant.Name] != nil, found)
		})
	}
	stopped := ctx.Err()
	return tenants, cmp.Or(group.Wait(), stopped)
}

func (p *planner) readBelongings(ctx context.Context, tenant declaration.Object, exists bool, into *belongings) (err error) {
	declined := tenant.Fields[declaration.AppRole] == declaration.Of(false)
	if !declined {
		into.login, into.loginErr = p.readSettledLogin(ctx, tenant.Name, into.entityNames)
	}
	if into.login == nil && into.loginErr == nil {
		into.login, into.loginErr = p.readLogin(ctx, tenant.Name)
	}
	if into.loginErr != nil && (!declined || api.CodeOf(into.loginErr) != api.CodePermissionDenied) {
		return explainDenial(into.loginErr, tenant.Name)
	}
	if !exists {
		return nil
	}
	client := p.client.Tenant(tenant.Name)
	into.zones, err = objectsIn(p, KindZone, client.Zones()).readIfListed(ctx, tenant)
	if err != nil {
		return err
	}
	into.roles, err = objectsIn(p, KindRole, client.Roles()).readIfListed(ctx, tenant)
	if err != nil {
		return err
	}
	into.peers, err = objectsIn(p, KindPeer, client.Peers().Collection).readIfListed(ctx, tenant)
	return err
}

// readSettledLogin returns a login that needs no change, or else nil. That takes one request where readLogin takes three,
// since it does not ask who made the AppRole and the entity. That matters only to a plan that would change them.
func (p *planner) readSettledLogin(ctx context.Context, tenant string, administrators map[string]string) (*login, error) {
	l := p.newLogin(tenant)
	for id, name := range administrators {
		if name == l.name {
			l.entity = entity{ID: id, Name: l.name}
		}
	}
	if l.entity.ID == "" {
		return nil, nil
	}
	var err error
	l.role, err = nilIfAbsent(api.Read[appRole](ctx, p.client, l.rolePath, nil))
	if err != nil || l.role == nil || !slices.Equal(l.role.TokenPolicies, []string{p.Policy}) {
		return nil, err
	}
	if p.Credentials != "" {
		hasOne, err := p.hasSecretID(ctx, l)
		if err != nil || !hasOne {
			return nil, err
		}
	}
	l.settled = true
	return l, nil
}
