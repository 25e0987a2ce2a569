package site

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// reservedZones can be granted to no tenant. Reverse zones come from a tenant's networks.
var reservedZones = []string{"in-addr.arpa", "ip6.arpa", "invalid", "localhost"}

// planTenants takes the live tenants, and leaves in that map those that the file keeps, as they will be.
func (p *planner) planTenants(ctx context.Context, file *declaration.Site, tenants map[string]*api.Tenant) error {
	claims := map[string]claim{}
	for name, live := range tenants {
		networks, _ := networksOf(*live, p.config) // It fails only under a config that has been refused.
		claims[name] = claim{networks, live.FurtherZones}
	}
	leaving := map[string][]Step{}
	for _, name := range undeclared(file.Object, "tenants", tenants) {
		// The login goes first, because no later run would look for it once the tenant is gone.
		leaving[name] = append(p.deleteLoginSteps(name), p.tenantObjects().deleteStep(name))
		delete(tenants, name)
	}
	declared := file.Lists["tenants"]
	p.plan.emptiesSite = p.Prune && len(leaving) > 0 && len(declared) == 0

	for _, tenant := range declared {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		live := tenants[tenant.Name]
		next := p.nextTenant(tenant, live)
		before := claims[tenant.Name]
		after := claim{p.checkNetworks(tenant, next), furtherZones(tenant, next)}
		if !after.equal(before) {
			p.makeRoom(tenant, after, claims, leaving)
		}
		claims[tenant.Name] = after
		tenants[tenant.Name] = &next

		var loses []string
		if live != nil {
			loses = slices.Concat(poolsLeft(live.Pools, next.Pools), before.lostIn(after))
		}
		if err := p.planTenantAndLogin(ctx, tenant, live, loses); err != nil {
			return err
		}
		p.planTenantLists(tenant, live, next)
	}
	for _, name := range slices.Sorted(maps.Keys(leaving)) {
		p.deletions = append(p.deletions, leaving[name]...)
	}
	return nil
}

func (p *planner) refuseTenant(tenant declaration.Object, format string, args ...any) {
	p.refuse(tenant, "tenant "+tenant.Name+": "+format, args...)
}

// nextTenant checks a tenant against the settings and the pools, and returns it as it will be.
func (p *planner) nextTenant(tenant declaration.Object, live *api.Tenant) api.Tenant {
	domain := p.config.Domain
	declared := objectOf[api.TenantRequest](tenant.Fields)
	next := patched(cmp.Or(live, &defaultTenant), tenant.Fields)
	next.Zone = tenant.Name + "." + domain

	if slices.Contains(p.config.ReservedNames, tenant.Name) {
		p.refuseTenant(tenant, "the name is in reserved_names: choose another")
	}
	if live == nil {
		p.checkNoServerIn(tenant, next.Zone)
	}
	for _, zone := range declared.AllowedZones {
		if within(zone, domain) || within(domain, zone) || withinAny(zone, reservedZones) {
			p.refuseTenant(tenant, "allowed_zones: %s cannot be granted: give a forward name that is outside %s", zone, domain)
		}
	}
	switch {
	case len(declared.PoolAttributes) == 0:
	case declared.Pools != nil:
		p.refuseTenant(tenant, "it has both pools and pool_attributes: keep one")
	case live == nil || !maps.Equal(live.PoolAttributes, declared.PoolAttributes):
		next.Pools = p.poolsWith(declared.PoolAttributes)
		if len(next.Pools) != 1 {
			p.refuseTenant(tenant, "pool_attributes must choose one pool, and choose %v: change them, or give pools", next.Pools)
		}
	}
	for _, pool := range next.Pools {
		if p.pools[pool] == nil {
			p.refuseTenant(tenant, "there is no pool %s: declare it, or give the tenant other pools", pool)
		}
	}
	return next
}

// checkNoServerIn keeps a new tenant from getting control over the name of a pool's server.
func (p *planner) checkNoServerIn(tenant declaration.Object, zone string) {
	for _, name := range slices.Sorted(maps.Keys(p.pools)) {
		pool := p.pools[name]
		updateHost, _, _ := strings.Cut(pool.UpdateServer, ":")
		for _, host := range slices.Concat(pool.Nameservers, []string{pool.Primary, updateHost}) {
			if within(host, zone) {
				p.refuseTenant(tenant, "its zone would hold %s, a server of pool %s: choose another name", host, name)
				break
			}
		}
	}
}

// checkNetworks returns the networks that a tenant will have, and refuses those that overlap each other.
func (p *planner) checkNetworks(tenant declaration.Object, next api.Tenant) []netip.Prefix {
	networks, err := networksOf(next, p.config)
	if err != nil {
		p.refuseTenant(tenant, "%v", err)
	}
	for i := range networks {
		if network, found := overlap(networks[:i], networks[i:i+1]); found {
			p.refuseTenant(tenant, "%s overlaps %s, by its index or its networks: keep one", network, networks[i])
		}
	}
	return networks
}
