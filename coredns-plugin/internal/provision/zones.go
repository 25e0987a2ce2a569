package provision

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/catalog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// zoneChanges turns a plan's claims into one batch, which also keeps the catalog in step.
type zoneChanges struct {
	plan        *plan
	signingKeys *signer.Keys
	now         time.Time

	batch    commit.Batch
	created  []store.Info
	newZones map[dnsname.Name]newZone // the same, by name
	deleted  []*zoneset.Zone
	lost     map[*zoneset.Tenant][]store.Info // those of the deleted zones whose tenant stays in the pool
	purged   []store.Info                     // the zones that were deleted earlier, and make room for those
}

// newZone is a zone that the batch makes.
type newZone struct {
	info    store.Info
	records *zone.Zone
}

// prepare fills the batch. With newHead it rewrites the SOA and NS records of every zone. fence may be nil.
func (c *zoneChanges) prepare(newHead bool, fence *store.FeedMark) error {
	c.newZones = map[dnsname.Name]newZone{}
	for name, claim := range c.plan.claims {
		if err := c.settle(name, claim); err != nil {
			return err
		}
	}
	for tenant, lost := range c.lost {
		earlier := c.plan.zones.DeletedBy(lost[0].Home)
		c.purged = append(c.purged, makeRoom(&c.batch, earlier, lost, c.keptLimit(tenant.ID.Name))...)
	}
	if newHead {
		c.rewriteHeads()
	}
	c.withdrawPointers()
	c.updateSiteZones(newHead)
	if c.plan.needsCatalog() {
		c.replaceCatalog(fence)
	} else {
		c.updateCatalog(newHead, fence)
	}
	return nil
}

// settle deletes, adopts or creates one zone. A zone that passes to another tenant is deleted and created.
func (c *zoneChanges) settle(name dnsname.Name, claim *claim) error {
	lastSerial, hadLife := c.plan.zones.LastSerial(name)
	if z := c.plan.zones.Zone(name); z != nil {
		if c.plan.ends(name) {
			lastSerial, hadLife = z.Records().Head().Serial(), true
			c.delete(z)
			c.deleted = append(c.deleted, z)
		} else if info := z.Info(); !claim.grantedAt.Equal(info.GrantedAt) {
			info.GrantedAt, info.FirstGrantedAt = claim.grantedAt, claim.heldSince
			c.batch.SetInfo(info)
		}
	}
	if claim == nil || !claim.empty {
		return nil
	}
	if c.plan.State.Pool == nil {
		return errors.New("the feed lists zones but no pool")
	}
	info := store.Info{ID: store.ID(rand.Uint64()), Pool: c.plan.pool, Name: name, Tenant: claim.tenant, GrantedAt: claim.grantedAt}
	head := zone.PoolHead(c.plan.State.Pool).Head(firstSerial(c.now, lastSerial, hadLife))
	c.newZones[name] = newZone{info, signer.Born(zone.New(name, head), c.signingKeys, c.delegationElsewhere(name), c.now)}
	c.batch.Create(info, c.newZones[name].records, nil)
	c.created = append(c.created, info)
	return nil
}

// delegationElsewhere returns the NS set by which a zone of the pool has been sending resolvers to other servers for a name.
func (c *zoneChanges) delegationElsewhere(name dnsname.Name) zone.Set {
	parent := c.plan.zones.Closest(name)
	if parent == nil || parent.Name == name {
		return zone.Set{}
	}
	return parent.Records().Set(name, dns.TypeNS)
}

func (c *zoneChanges) delete(z *zoneset.Zone) {
	info := z.Info()
	info.DeletedAt = c.now
	// Only the operator takes a tenant out of a pool, and that is the deletion which most needs undoing. So it has no bound.
	if home := z.Tenant.Zone(z.Tenant.ID.Name); home != nil && !c.plan.ends(home.Name) {
		info.Home, info.Bytes = home.ID, z.Records().Usage().Bytes
		if c.lost == nil {
			c.lost = map[*zoneset.Tenant][]store.Info{}
		}
		c.lost[z.Tenant] = append(c.lost[z.Tenant], info)
	}
	c.batch.SetInfo(info)
}

func (c *zoneChanges) rewriteHeads() {
	for z := range c.plan.zones.Zones() {
		if !c.plan.ends(z.Name) {
			edit := z.Records().Edit()
			edit.SetHead(zone.PoolHead(c.plan.State.Pool))
			c.batch.Add(commit.Edit{Zone: z, Result: edit.Finish()}, journal.Origin{Time: c.now, Cause: journal.Pool})
		}
	}
}

// withdrawPointers removes the derived PTR records of the deleted zones, from the reverse zones that stay.
func (c *zoneChanges) withdrawPointers() {
	for _, z := range c.deleted {
		for _, edit := range derived.WithdrawPointers(&c.batch, z) {
			if !c.plan.ends(edit.Zone.Name) {
				c.batch.Add(edit, journal.Origin{Time: c.now, Cause: journal.Zones})
			}
		}
	}
}

func (c *zoneChanges) updateCatalog(newHead bool, fence *store.FeedMark) {
	z := c.plan.zones.Catalog
	if z == nil {
		return
	}
	if newHead || len(c.created)+len(c.deleted) > 0 {
		edit := catalog.Change(z.Records())
		origin := journal.Origin{Time: c.now, Cause: journal.Zones}
		if newHead {
			edit.SetHead(catalog.Head(zone.PoolHead(c.plan.State.Pool)))
			origin.Cause = journal.Pool
		}
		c.batch.Add(commit.Edit{Zone: z, Result: c.finishCatalog(edit)}, origin)
	}
	if fence != nil {
		info := z.Info()
		info.Feed = fence
		c.batch.SetInfo(info)
	}
}

// replaceCatalog makes the pool's first catalog, or one of another name.
func (c *zoneChanges) replaceCatalog(fence *store.FeedMark) {
	if old := c.plan.zones.Catalog; old != nil {
		c.delete(old)
	}
	name := c.plan.State.Pool.CatalogZone
	lastSerial, hadLife := c.plan.zones.LastSerial(name)
	head := catalog.Head(zone.PoolHead(c.plan.State.Pool)).Head(firstSerial(c.now, lastSerial, hadLife))
	edit := catalog.Change(zone.New(name, head))
	for z := range c.plan.zones.Zones() {
		edit.Add(z.Info())
	}
	result := c.finishCatalog(edit)
	info := store.Info{ID: store.ID(rand.Uint64()), Pool: c.plan.pool, Name: name, Catalog: true, Feed: fence}
	c.batch.Create(info, result.After, result.Writes)
}

func (c *zoneChanges) finishCatalog(edit catalog.Edit) zone.Result {
	for _, z := range c.deleted {
		edit.Remove(z.Info())
	}
	for _, info := range c.created {
		edit.Add(info)
	}
	return edit.Finish()
}

// firstSerial starts a zone at the clock, which keeps it ahead even after the loss of the store. Where a deleted zone of the
// same name had a later serial, it goes on from that.
func firstSerial(now time.Time, last uint32, hadLife bool) uint32 {
	serial := uint32(now.Unix())
	if hadLife && !zone.SerialAfter(serial, last) {
		serial = last
	}
	return zone.NextSerial(serial)
}
