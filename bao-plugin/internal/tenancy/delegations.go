package tenancy

import (
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/delegation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// DelegatedZones returns the zones of one pool. With no pool named, it returns every zone, in its first pool.
func (t Tenants) DelegatedZones(ctx context.Context, pool string) ([]delegation.Zone, error) {
	return view(ctx, t.db, func(s *state) ([]delegation.Zone, error) {
		if pool != "" {
			if err := s.requirePool(pool); err != nil {
				return nil, err
			}
		}
		var zones []delegation.Zone
		for _, name := range s.tenants.names() {
			zones = append(zones, s.delegatedZones(*s.tenants.get(name), pool)...)
		}
		return zones, nil
	})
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
