package siteplan

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
)

// holding is what a tenant has that no other may, at one point of the plan.
type holding struct {
	networks []netip.Prefix
	zones    []string
}

// clash returns something that both have.
func (h holding) clash(other holding) (string, bool) {
	if network, found := overlap(h.networks, other.networks); found {
		return network.String(), true
	}
	for _, zone := range h.zones {
		if slices.ContainsFunc(other.zones, func(theirs string) bool { return within(zone, theirs) || within(theirs, zone) }) {
			return zone, true
		}
	}
	return "", false
}

// planTenants leaves in tenants those that the file keeps, as they will be.
func (p *planner) planTenants(ctx context.Context, site *declaration.Site, tenants map[string]declaration.Fields) error {
	held := map[string]holding{}
	for name, live := range tenants {
		networks, _ := networksOf(live, p.config) // It fails only under a config that is refused.
		held[name] = holding{networks, live["further_zones"].List()}
	}
	leaving := map[string][]Step{}
	for _, name := range undeclared(site.Object, "tenants", tenants) {
		// The login goes first: once the tenant is gone, no later run would look for it.
		steps, err := p.planLogout(ctx, name)
		if err != nil {
			return err
		}
		leaving[name] = append(steps, p.deletion("tenant", "tenants/"+name))
		delete(tenants, name)
	}
	declared := site.Lists["tenants"]
	p.plan.emptiesSite = p.Prune && len(leaving) > 0 && len(declared) == 0

	for i, tenant := range declared {
		p.tick("tenants compared", i, len(declared))
		live := tenants[tenant.Name]
		next, networks := p.resolve(tenant, live)
		has := holding{networks, furtherZones(tenant, next)}
		had := held[tenant.Name]
		if !slices.Equal(had.networks, has.networks) || !slices.Equal(had.zones, has.zones) {
			p.makeRoom(tenant, has, held, leaving)
		}
		held[tenant.Name], tenants[tenant.Name] = has, next
		if err := p.planTenant(ctx, tenant, live, next, losses(live, next, had, has)); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(leaving)) {
		p.deletions = append(p.deletions, leaving[name]...)
	}
	return nil
}

// makeRoom refuses a network or a zone that another tenant has by then, or deletes that tenant now if it is to go anyway.
func (p *planner) makeRoom(tenant declaration.Object, has holding, held map[string]holding, leaving map[string][]Step) {
	taken := map[string]string{}
	for other, theirs := range held {
		if what, found := has.clash(theirs); found && other != tenant.Name {
			taken[other] = what
		}
	}
	for _, other := range slices.Sorted(maps.Keys(taken)) {
		switch steps, leaves := leaving[other]; {
		case leaves && p.Prune:
			p.add(steps...)
			delete(leaving, other)
			delete(held, other)
		case leaves:
			p.refuse(tenant, "tenant %s: %s overlaps what tenant %s has, which the file lacks: choose another, or delete that tenant with --prune", tenant.Name, taken[other], other)
		default:
			p.refuse(tenant, "tenant %s: %s overlaps what tenant %s has: choose another, or take it from that tenant in an earlier run", tenant.Name, taken[other], other)
		}
	}
}

// resolve checks a tenant against the settings and the pools, and returns it as it will be.
func (p *planner) resolve(tenant declaration.Object, live declaration.Fields) (declaration.Fields, []netip.Prefix) {
	refuse := func(format string, args ...any) { p.refuse(tenant, "tenant "+tenant.Name+": "+format, args...) }
	next := merged(merged(newTenant, live), tenant.Fields)
	domain := p.config["domain"].Text()
	zone := tenant.Name + "." + domain
	next["zone"] = declaration.Of(zone)
	if slices.Contains(p.config["reserved_names"].List(), tenant.Name) {
		refuse("the name is in reserved_names: choose another")
	}
	for name, pool := range p.pools {
		server, _, _ := strings.Cut(pool["update_server"].Text(), ":")
		for _, host := range append(pool["nameservers"].List(), pool["primary"].Text(), server) {
			if live == nil && within(host, zone) {
				refuse("its zone would hold %s, a server of pool %s: choose another name", host, name)
				break
			}
		}
	}
	for _, entry := range tenant.Fields["allowed_zones"].List() {
		if within(entry, domain) || within(domain, entry) || withinAny(entry, []string{"in-addr.arpa", "ip6.arpa", "invalid", "localhost"}) {
			refuse("allowed_zones: %s cannot be granted: give a forward name that is outside %s", entry, domain)
		}
	}
	if attributes := declaration.As[map[string]string](tenant.Fields["pool_attributes"]); len(attributes) > 0 {
		if tenant.Fields["pools"] != "" {
			refuse("it has both pools and pool_attributes: keep one")
		} else if live["pool_attributes"] != tenant.Fields["pool_attributes"] {
			suited := p.poolsWith(attributes)
			if len(suited) != 1 {
				refuse("pool_attributes must choose one pool, and choose %v: change them, or give pools", suited)
			}
			next["pools"] = declaration.Of(suited)
		}
	}
	for _, pool := range next["pools"].List() {
		if p.pools[pool] == nil {
			refuse("there is no pool %s: declare it, or give the tenant other pools", pool)
		}
	}
	networks, err := networksOf(next, p.config)
	if err != nil {
		refuse("%v", err)
	}
	for i := range networks {
		if network, found := overlap(networks[:i], networks[i:i+1]); found {
			refuse("%s overlaps %s, by its index or its networks: keep one", network, networks[i])
		}
	}
	return next, networks
}

func (p *planner) poolsWith(attributes map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.pools)), func(name string) bool {
		has := declaration.As[map[string]string](p.pools[name]["attributes"])
		for key, wanted := range attributes {
			if value, found := has[key]; !found || value != wanted {
				return true
			}
		}
		return false
	})
}

// granted reports whether a tenant may have a further zone.
func granted(tenant declaration.Fields, zone string) bool {
	own := tenant["zone"].Text()
	return zone != own && within(zone, own) || withinAny(zone, tenant["allowed_zones"].List())
}

// furtherZones returns those that a tenant has after its writes, and before any is pruned.
func furtherZones(tenant declaration.Object, next declaration.Fields) []string {
	zones := slices.DeleteFunc(next["further_zones"].List(), func(zone string) bool { return !granted(next, zone) })
	for _, zone := range tenant.Lists["zones"] {
		if !slices.Contains(zones, zone.Name) {
			zones = append(zones, zone.Name)
		}
	}
	return zones
}

func losses(live, next declaration.Fields, had, has holding) []string {
	lost := poolsLeft(live, next)
	for _, network := range had.networks {
		if !keepsZones(network, has.networks) {
			lost = append(lost, "reverse zones of "+network.String())
		}
	}
	for _, zone := range had.zones {
		if !slices.Contains(has.zones, zone) {
			lost = append(lost, "zone "+zone)
		}
	}
	return lost
}

func poolsLeft(live, next declaration.Fields) []string {
	var lost []string
	for _, pool := range live["pools"].List() {
		if !slices.Contains(next["pools"].List(), pool) {
			lost = append(lost, "its place in pool "+pool)
		}
	}
	return lost
}

func (p *planner) planTenant(ctx context.Context, tenant declaration.Object, live, next declaration.Fields, loses []string) error {
	if err := p.planTenantAndLogin(ctx, tenant, live, loses); err != nil {
		return err
	}
	path := "tenants/" + tenant.Name
	for _, kind := range []string{"zone", "role", "peer"} {
		check := func(part declaration.Object, was declaration.Fields) []string {
			p.checkPart(kind, part, tenant, next)
			if kind != "zone" {
				return nil
			}
			loses := poolsLeft(was, merged(was, part.Fields))
			alignPools(part.Fields, was, live, next)
			return loses
		}
		if err := p.planParts(ctx, path, tenant, live != nil, kind, check); err != nil {
			return err
		}
	}
	return nil
}

// alignPools makes a zone's declared pools comparable with those that it will have once its tenant is written. The
// engine reads them back in the tenant's order, and a zone that is in all of them may follow it into new ones.
func alignPools(wanted, was, tenantWas, tenant declaration.Fields) {
	named := wanted["pools"].List()
	if named == nil {
		return
	}
	wanted["pools"] = declaration.Of(slices.DeleteFunc(tenant["pools"].List(), func(pool string) bool { return !slices.Contains(named, pool) }))
	if was != nil && was["pools"] == tenantWas["pools"] && wanted["pools"] == was["pools"] {
		was["pools"] = tenant["pools"]
	}
}

func (p *planner) checkPart(kind string, part, tenant declaration.Object, next declaration.Fields) {
	if kind == "zone" && !granted(next, part.Name) {
		p.refuse(part, "zone %s is not below %s: add it to the tenant's allowed_zones", part.Name, next["zone"].Text())
	}
	for _, pool := range append(part.Fields["pools"].List(), part.Fields["pool"].Text()) {
		if pool != "" && !slices.Contains(next["pools"].List(), pool) {
			p.refuse(part, "%s %s: tenant %s is not in pool %s: choose one of its pools", kind, part.Name, tenant.Name, pool)
		}
	}
	zones := append(furtherZones(tenant, next), next["zone"].Text())
	for _, pattern := range part.Fields["names"].List() {
		name, absolute := strings.CutSuffix(pattern, ".")
		// The engine alone judges a pattern in a reverse zone.
		if absolute != withinAny(name, zones) && !within(name, "arpa") {
			p.refuse(part, "role %s: %s must be relative to %s, or end in a dot and lie in one of the tenant's zones", part.Name, pattern, next["zone"].Text())
		}
	}
}

func including(ids []string, id string) []string {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(slices.Clone(ids), id)
}
