package site

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// claim is the networks and further zones that a tenant has at one point of the plan, and that no other tenant may have.
type claim struct {
	networks []netip.Prefix
	zones    []string
}

func (c claim) equal(other claim) bool {
	return slices.Equal(c.networks, other.networks) && slices.Equal(c.zones, other.zones)
}

// conflict returns a network or zone of c that overlaps one of the other's.
func (c claim) conflict(other claim) (string, bool) {
	if network, found := overlap(c.networks, other.networks); found {
		return network.String(), true
	}
	for _, zone := range c.zones {
		if slices.ContainsFunc(other.zones, func(theirs string) bool { return within(zone, theirs) || within(theirs, zone) }) {
			return zone, true
		}
	}
	return "", false
}

// lostIn describes the zones that c gives a tenant, and next does not.
func (c claim) lostIn(next claim) []string {
	var lost []string
	for _, network := range c.networks {
		if !keepsZones(network, next.networks) {
			lost = append(lost, "reverse zones of "+network.String())
		}
	}
	for _, zone := range c.zones {
		if !slices.Contains(next.zones, zone) {
			lost = append(lost, "zone "+zone)
		}
	}
	return lost
}

// makeRoom refuses a network or a zone that another tenant has by then, or deletes that tenant now if it is to go anyway.
// leaving has the steps that delete each tenant which the file lacks.
func (p *planner) makeRoom(tenant declaration.Object, wanted claim, claims map[string]claim, leaving map[string][]Step) {
	conflicts := map[string]string{}
	for other, theirs := range claims {
		if what, found := wanted.conflict(theirs); found && other != tenant.Name {
			conflicts[other] = what
		}
	}
	for _, other := range slices.Sorted(maps.Keys(conflicts)) {
		steps, isLeaving := leaving[other]
		switch {
		case isLeaving && p.Prune:
			p.add(steps...)
			delete(leaving, other)
			delete(claims, other)
		case isLeaving:
			p.refuseTenant(tenant, "%s overlaps what tenant %s has, which the file lacks: "+
				"choose another, or delete that tenant with --prune", conflicts[other], other)
		default:
			p.refuseTenant(tenant, "%s overlaps what tenant %s has: choose another, or take it from that tenant in an earlier run",
				conflicts[other], other)
		}
	}
}
