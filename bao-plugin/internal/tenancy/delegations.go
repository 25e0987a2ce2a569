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
	return view(ctx, t.db, func(s *state) ([]delegation.Zone, error) {
		if pool != "" {
			if err := s.requirePool(pool); err != nil {
				return nil, err
			}
		}
		zones := s.siteZones(pool)
		for _, name := range s.tenants.names() {
			zones = append(zones, s.delegatedZones(*s.tenants.get(name), pool)...)
		}
		return delegation.Outermost(zones), nil
	})
}

// siteZones gives a zone that several pools have to the default pool, or else to the first by name.
func (s *state) siteZones(only string) (zones []delegation.Zone) {
	pools := []string{only}
	if only == "" {
		pools = append([]string{site.DefaultPool}, slices.Sorted(maps.Keys(s.pools))...)
	}
	listed := map[hostname.Name]bool{}
	for _, pool := range pools {
		if s.pools[pool].Pool == nil {
			continue
		}
		for _, name := range s.pools[pool].Pool.SiteZones {
			if !listed[name] {
				listed[name] = true
				zones = append(zones, delegation.Zone{Name: name, Pool: s.pool(pool), Site: true})
			}
		}
	}
	return zones
}

func (s *state) delegatedZones(tenant site.Tenant, only string) []delegation.Zone {
	poolOf := map[hostname.Name]string{}
	for _, name := range tenant.Zones() {
		if only == "" {
			poolOf[name] = tenant.PoolsOf(name)[0]
		} else if tenant.Serves(only, name) {
			poolOf[name] = only
		}
	}
	var zones []delegation.Zone
	for _, name := range tenant.Zones() {
		if poolOf[name] == "" {
			continue
		}
		zone := delegation.Zone{Name: name, Pool: s.pool(poolOf[name])}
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
