package checkup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/api"
)

// pool is as much as the caller can learn of one. A tenant learns its servers only from a key.
type pool struct {
	api.Pool

	// tenants is those to check in it. The probe uses a key of the first.
	tenants []api.Tenant
}

// zones returns those that the pool surely serves: where a tenant has several pools, a further zone may be in only some.
func (p *pool) zones() []string {
	zones := slices.Clone(p.SiteZones)
	for _, tenant := range p.tenants {
		zones = append(append(zones, tenant.Zone), tenant.ReverseZones...)
		if len(tenant.Pools) == 1 {
			zones = append(zones, tenant.FurtherZones...)
		}
	}
	return zones
}

// checkPools returns the pools whose DNS servers to check.
func (c *checkup) checkPools(ctx context.Context) []*pool {
	pools := map[string]*pool{}
	if c.config == nil {
		c.note("pools", Skipped, "", "only the operator can read them")
	} else {
		readable := c.readPools(ctx, pools)
		if !readable {
			return nil
		}
	}
	for _, tenant := range c.checkTenants(ctx) {
		for _, name := range tenant.Pools {
			if pools[name] == nil {
				pools[name] = &pool{Pool: api.Pool{Name: name}}
			}
			pools[name].tenants = append(pools[name].tenants, tenant)
		}
	}
	var chosen []*pool
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if c.settings.Tenant == "" || len(pools[name].tenants) > 0 {
			chosen = append(chosen, pools[name])
		}
	}
	return chosen
}

func (c *checkup) readPools(ctx context.Context, pools map[string]*pool) bool {
	mend := "give the token deploy/policies/operator.hcl, and try `bao list " + c.quotedPath("pools") + "`"
	names, err := c.client.Pools().List(ctx)
	if err != nil {
		return c.fail("pools", mend, "%v", err)
	}
	if len(names) == 0 {
		return c.fail("pools", "run `bao write "+c.quotedPath("pools/default")+" nameservers=HOST addresses=IP`", "there is no pool")
	}
	for _, name := range names {
		found, err := c.client.Pools().Get(ctx, name)
		if err != nil {
			return c.fail("pools", mend, "%v", err)
		}
		pools[name] = &pool{Pool: found}
	}
	return c.pass("pools", "the site has %s", firstFew(names))
}

// checkTenants returns the caller's tenant or the named one, and otherwise, for the operator, all.
func (c *checkup) checkTenants(ctx context.Context) []api.Tenant {
	if c.config == nil || c.settings.Tenant != "" {
		tenant, err := c.session.Tenant(ctx)
		if err != nil {
			mend := fmt.Sprintf("check --tenant, or have the operator add the entity_id of `bao token lookup` "+
				"with `bao write %s entity_ids=IDS`", c.quotedPath("tenants/TENANT"))
			c.fail("tenant", mend, "%v", err)
			return nil
		}
		if tenant.Suspended {
			c.fail("tenant", "the operator runs `bao write "+c.quotedPath("tenants/"+tenant.Name)+" suspended=false`",
				"%s is suspended, since %s", tenant.Name, utc(tenant.SuspendedAt.Time))
			return nil
		}
		c.pass("tenant", "%s has the zone %s", tenant.Name, tenant.Zone)
		return []api.Tenant{tenant}
	}
	listed, err := c.client.AllTenants(ctx)
	names, tenants := make([]string, len(listed)), make([]api.Tenant, len(listed))
	for i, tenant := range listed {
		names[i], tenants[i] = tenant.Name, tenant.Tenant
	}
	switch {
	case err != nil:
		c.fail("tenant", "give the token deploy/policies/operator.hcl, and try `bao list "+c.quotedPath("tenants")+"`", "%v", err)
		return nil
	case len(names) == 0:
		c.note("tenant", Warning, "onboard one with `tenantctl apply FILE`", "there is no tenant, so no key and no update can be checked")
	default:
		c.pass("tenant", "the site has %s", firstFew(names))
	}
	return c.withoutSuspended(tenants)
}

// withoutSuspended leaves out the tenants that have no working key to check their zones with.
func (c *checkup) withoutSuspended(tenants []api.Tenant) (active []api.Tenant) {
	var suspended []string
	for _, tenant := range tenants {
		if tenant.Suspended {
			suspended = append(suspended, tenant.Name)
			c.suspended = append(c.suspended, tenant)
		} else {
			active = append(active, tenant)
		}
	}
	if len(suspended) > 0 {
		c.note("tenant", Skipped, "", "the zones of suspended tenants are not checked: %s", firstFew(suspended))
	}
	return active
}
