package provision

import (
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// settleAliases delegates again every classless zone in the /24s of the changed zones, so that each address leads to the zone
// that was granted last. The engine lets no such zones overlap, but a server can have two that do: between two pages of the
// feed, or when a restored engine has forgotten one. Writing or withdrawing the CNAMEs of one must not leave the other without.
func (c *zoneChanges) settleAliases(edits siteEdits, changed []dnsname.Name) {
	siblings := map[dnsname.Name][]dnsname.Name{}
	for _, name := range changed {
		if _, classless := reverse.Classless(name); classless {
			siblings[name.Parent()] = nil
		}
	}
	for parent := range siblings {
		for z := range c.plan.zones.Below(parent) {
			if !c.plan.ends(z.Name) {
				siblings[parent] = append(siblings[parent], z.Name)
			}
		}
	}
	for _, info := range c.created {
		if others, wanted := siblings[info.Name.Parent()]; wanted {
			siblings[info.Name.Parent()] = append(others, info.Name)
		}
	}
	for _, names := range siblings {
		slices.SortStableFunc(names, func(a, b dnsname.Name) int { return c.plan.claim(a).grantedAt.Compare(c.plan.claim(b).grantedAt) })
		for _, name := range names {
			c.delegate(edits, name)
		}
	}
}
