package site

import (
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// planTenantLists plans a tenant's zones, roles and peers. The zones go first, because a role may name them.
func (p *planner) planTenantLists(tenant declaration.Object, live *api.Tenant, next api.Tenant) {
	client, found := p.client.Tenant(tenant.Name), p.belongings[tenant.Name]

	objectsIn(p, KindZone, client.Zones()).planList(tenant, found.zones, func(zone declaration.Object, liveZone *api.Zone) []string {
		if !mayHaveZone(next, zone.Name) {
			p.refuse(zone, "zone %s is not below %s: add it to the tenant's allowed_zones", zone.Name, next.Zone)
		}
		for _, pool := range zone.Fields["pools"].List() {
			p.checkInPool(KindZone, zone, tenant.Name, next, pool)
		}
		return alignPools(zone.Fields, liveZone, live, next)
	})
	zones := append(furtherZones(tenant, next), next.Zone)
	objectsIn(p, KindRole, client.Roles()).planList(tenant, found.roles, func(role declaration.Object, _ *api.Role) []string {
		p.checkPatterns(role, zones, next)
		return nil
	})
	peers := objectsIn(p, KindPeer, client.Peers().Collection)
	peers.planList(tenant, found.peers, func(peer declaration.Object, _ *api.Peer) []string {
		if pool := peer.Fields["pool"].Text(); pool != "" {
			p.checkInPool(KindPeer, peer, tenant.Name, next, pool)
		}
		return nil
	})
}

func (p *planner) checkInPool(kind Kind, declared declaration.Object, tenant string, next api.Tenant, pool string) {
	if !slices.Contains(next.Pools, pool) {
		p.refuse(declared, "%s %s: tenant %s is not in pool %s: choose one of its pools", kind, declared.Name, tenant, pool)
	}
}

func (p *planner) checkPatterns(role declaration.Object, zones []string, next api.Tenant) {
	for _, pattern := range role.Fields["names"].List() {
		name, absolute := strings.CutSuffix(pattern, ".")
		// The engine alone judges a pattern in a reverse zone.
		if absolute != withinAny(name, zones) && !within(name, "arpa") {
			p.refuse(role, "role %s: %s must be relative to %s, or end in a dot and lie in one of the tenant's zones",
				role.Name, pattern, next.Zone)
		}
	}
}

// alignPools makes a zone's declared pools comparable with those that it will have once its tenant is written. The
// engine reads them back in the tenant's order, and a zone that is in all of them may follow it into new ones.
// It changes declared and liveZone, and describes the pools that the zone leaves.
func alignPools(declared declaration.Fields, liveZone *api.Zone, liveTenant *api.Tenant, nextTenant api.Tenant) (loses []string) {
	named := declared["pools"].List()
	if named == nil {
		return nil
	}
	ordered := slices.DeleteFunc(slices.Clone(nextTenant.Pools), func(pool string) bool { return !slices.Contains(named, pool) })
	declared["pools"] = declaration.Of(ordered)
	if liveZone == nil {
		return nil
	}
	loses = poolsLeft(liveZone.Pools, named)
	if slices.Equal(liveZone.Pools, liveTenant.Pools) && slices.Equal(liveZone.Pools, ordered) {
		liveZone.Pools = nextTenant.Pools
	}
	return loses
}

// mayHaveZone reports whether a tenant may have a further zone of that name.
func mayHaveZone(tenant api.Tenant, zone string) bool {
	return zone != tenant.Zone && within(zone, tenant.Zone) || withinAny(zone, tenant.AllowedZones)
}

// furtherZones returns those that a tenant has after its writes, and before any is pruned.
func furtherZones(tenant declaration.Object, next api.Tenant) []string {
	zones := slices.DeleteFunc(slices.Clone(next.FurtherZones), func(zone string) bool { return !mayHaveZone(next, zone) })
	has := map[string]bool{}
	for _, zone := range zones {
		has[zone] = true
	}
	for _, zone := range tenant.Lists["zones"] {
		if !has[zone.Name] {
			zones = append(zones, zone.Name)
		}
	}
	return zones
}

// within reports whether a name is a zone, or lies below it. Neither has a final dot, an escape or upper case.
func within(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

func withinAny(name string, zones []string) bool {
	return slices.ContainsFunc(zones, func(zone string) bool { return within(name, zone) })
}

// including returns a list that has the entry. It leaves the given list as it is.
func including(list []string, entry string) []string {
	if slices.Contains(list, entry) {
		return list
	}
	return append(slices.Clone(list), entry)
}
