package provision

import (
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// siteEdits is an open edit of each site zone that a batch changes, by name.
type siteEdits map[dnsname.Name]*zone.Edit

// updateSiteZones keeps the site zones' delegations in step with the zones that the batch makes and deletes. The work follows
// the tenants that change, unless the site zones themselves or the name servers do.
func (c *zoneChanges) updateSiteZones(newHead bool) {
	siteChanges := slices.ContainsFunc(c.created, func(info store.Info) bool { return feed.IsSiteOwner(info.Tenant) }) ||
		slices.ContainsFunc(c.deleted, func(z *zoneset.Zone) bool { return z.Tenant.IsSite() })
	edits := siteEdits{}
	if newHead || siteChanges {
		c.delegateAll(edits)
	} else {
		c.delegateChanged(edits)
	}
	for name, edit := range edits {
		result := edit.Finish()
		if made, isNew := c.newZones[name]; isNew {
			c.batch.Create(made.info, result.After, result.Writes)
			continue
		}
		c.batch.Add(commit.Edit{Zone: c.plan.zones.Zone(name), Result: result}, journal.Origin{Time: c.now, Cause: journal.Zones})
	}
}

func (c *zoneChanges) delegateAll(edits siteEdits) {
	var names []dnsname.Name
	for z := range c.plan.zones.Zones() {
		if !c.plan.ends(z.Name) {
			names = append(names, z.Name)
		}
	}
	for _, info := range c.created {
		names = append(names, info.Name)
	}
	for _, name := range names {
		if feed.IsSiteOwner(c.plan.claim(name).tenant) {
			edit := c.open(edits, name)
			derived.Strip(edit, c.current(name))
			derived.AddServerAddresses(edit, name, c.plan.State.Pool)
		}
	}
	if len(edits) == 0 {
		return
	}
	for _, name := range names {
		c.delegate(edits, name)
	}
	c.settleAliases(edits, names)
}

// delegateChanged goes through all the zones of each tenant that gains or loses one, since that may come between another and
// the site zone.
func (c *zoneChanges) delegateChanged(edits siteEdits) {
	var changed []dnsname.Name
	tenants := map[dnsname.Name]bool{}
	for _, z := range c.deleted {
		tenants[z.Tenant.ID.Name] = true
		c.withdraw(edits, z.Name)
		changed = append(changed, z.Name)
	}
	for _, info := range c.created {
		tenants[info.Tenant] = true
	}
	for tenant := range tenants {
		for _, name := range c.plan.zonesOf(tenant) {
			c.withdraw(edits, name)
			c.delegate(edits, name)
			changed = append(changed, name)
		}
	}
	c.settleAliases(edits, changed)
}

func (c *zoneChanges) withdraw(edits siteEdits, name dnsname.Name) {
	if siteZone, _ := c.siteZoneAbove(name); siteZone != dnsname.Root {
		derived.WithdrawFromSite(c.open(edits, siteZone), name)
	}
}

func (c *zoneChanges) delegate(edits siteEdits, name dnsname.Name) {
	if siteZone, isParent := c.siteZoneAbove(name); isParent {
		derived.DelegateFromSite(c.open(edits, siteZone), c.current(name), c.plan.State.Pool)
	}
}

// siteZoneAbove returns the nearest site zone above a name as the plan leaves the pool, or the root. isParent means that
// no tenant's zone lies between them.
func (c *zoneChanges) siteZoneAbove(name dnsname.Name) (siteZone dnsname.Name, isParent bool) {
	isParent = true
	for above := name.Parent(); above != dnsname.Root; above = above.Parent() {
		claim := c.plan.claim(above)
		if claim != nil && feed.IsSiteOwner(claim.tenant) {
			return above, isParent
		}
		isParent = isParent && claim == nil
	}
	return dnsname.Root, false
}

func (c *zoneChanges) open(edits siteEdits, name dnsname.Name) *zone.Edit {
	if edits[name] == nil {
		edits[name] = c.current(name).Edit()
	}
	return edits[name]
}

// current returns a zone as the batch leaves it so far.
func (c *zoneChanges) current(name dnsname.Name) *zone.Zone {
	if made, isNew := c.newZones[name]; isNew {
		return made.records
	}
	return c.batch.Current(c.plan.zones.Zone(name))
}
