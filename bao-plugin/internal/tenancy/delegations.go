package tenancy

import (
	"context"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/delegation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// DelegatedZones returns the zones of one pool that a resolver or a parent must be told of. With no pool named, it returns
// those of all pools, each in its first. A zone that its pool leads to from a site zone is not among them.
func (t Tenants) DelegatedZones(ctx context.Context, pool string) ([]delegation.Zone, error) {
	var tenants []*site.Tenant
	pools := servingPools{}
	err := t.inspect(ctx, func(s *state) error {
		tenants = s.tenants.all()
		for name := range s.pools {
			pools[name] = new(s.pool(name))
		}
		if pool == "" {
			return nil
		}
		return s.requirePool(pool)
	})
	if err != nil {
		return nil, err
	}
	// This is outside the view: a write would wait for it, and every request behind that write.
	zones := slices.Grow(pools.siteZones(pool), len(tenants))
	for _, tenant := range tenants {
		zones = pools.appendZones(zones, tenant, pool)
	}
	return delegation.Outermost(zones), nil
}

// servingPools is the pools by name, with their defaults filled in.
type servingPools map[string]*site.Pool

// siteZones gives a zone that several pools have to the default pool, or else to the first by name.
func (p servingPools) siteZones(only string) (zones []delegation.Zone) {
	pools := []string{only}
	if only == "" {
		pools = append([]string{site.DefaultPool}, slices.Sorted(maps.Keys(p))...)
	}
	listed := map[hostname.Name]bool{}
	for _, pool := range pools {
		if p[pool] == nil {
			continue
		}
		for _, name := range p[pool].SiteZones {
			if !listed[name] {
				listed[name] = true
				zones = append(zones, delegation.Zone{Name: name, Pool: p[pool], Site: true})
			}
		}
	}
	return zones
}

func (p servingPools) appendZones(zones []delegation.Zone, tenant *site.Tenant, only string) []delegation.Zone {
	names, poolOf := tenant.Zones(), map[hostname.Name]string{}
	for _, name := range names {
		if only == "" {
			poolOf[name] = tenant.PoolsOf(name)[0]
		} else if tenant.Serves(only, name) {
			poolOf[name] = only
		}
	}
	for _, name := range names {
		if poolOf[name] == "" {
			continue
		}
		zone := delegation.Zone{Name: name, Pool: p[poolOf[name]]}
		for above := range name.Lineage() {
			if above != name && poolOf[above] != "" {
				zone.Inside, zone.Automatic = above, tenant.Serves(poolOf[above], name)
				break
			}
		}
		zones = append(zones, zone)
	}
	return zones
}
