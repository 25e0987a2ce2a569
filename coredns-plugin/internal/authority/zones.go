package authority

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/autoptr"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// zoneCommit is what one page of the feed does to a pool's zones.
type zoneCommit struct {
	ended, kept, made      []store.Change
	oldCatalog, newCatalog []store.Change // one or none
	edits                  batch
}

// commitZones makes, adopts and deletes zones and rewrites their heads, in one commit with the catalog. It adds the
// owners of deleted zones to touched, and returns the new zones. It needs both locks.
func (a *Authority) commitZones(pl *plan, newHead bool, mark *store.FeedMark, touched map[*tenant]bool) (made []*held, err error) {
	p, now := pl.pool, a.Now()
	var c zoneCommit
	if err := c.planClaims(pl, now); err != nil {
		return nil, err
	}
	if newHead {
		c.planHeads(pl, now)
	}
	c.planPointers(pl, now)
	c.planCatalog(pl, newHead, now)
	c.planMark(p, mark)
	if err := a.store(slices.Concat(c.ended, c.kept, c.made, c.oldCatalog, c.newCatalog, c.edits.changes)); err != nil {
		return nil, err
	}

	for _, change := range slices.Concat(c.ended, c.oldCatalog) {
		h := a.byID[change.ID]
		a.release(h)
		p.remember(*change.Info, h.data.Load().Head().Serial())
		if !h.info.Catalog {
			touched[h.owner] = true
			a.Log.Infof("pool %s: zone %s is deleted; its records are kept for 7 days", p.name, h.name)
		}
	}
	for _, change := range c.kept {
		a.byID[change.ID].info = *change.Info
	}
	for _, change := range c.made {
		made = append(made, a.hold(*change.Info, change.Zone))
	}
	for _, change := range c.newCatalog {
		a.hold(*change.Info, change.Zone)
	}
	// The zones go first, since a secondary asks for one as soon as the catalog lists it.
	a.publish()
	a.show(&c.edits)
	return made, nil
}

func (c *zoneCommit) planClaims(pl *plan, now time.Time) error {
	p := pl.pool
	for name, claim := range pl.claims {
		h, isHeld := p.zones.Get(name)
		last, hadLife := p.lastSerials[name]
		if isHeld {
			info := h.info
			if pl.ends(name) {
				last, hadLife = h.data.Load().Head().Serial(), true
				info.DeletedAt = now
				c.ended = append(c.ended, store.Change{ID: h.id, Info: &info})
			} else if !claim.grantedAt.Equal(info.GrantedAt) {
				info.GrantedAt, info.FirstGrantedAt = claim.grantedAt, claim.heldSince
				c.kept = append(c.kept, store.Change{ID: h.id, Info: &info})
			}
		}
		if claim != nil && claim.empty {
			if pl.State.Pool == nil {
				return errors.New("the feed lists zones but no pool")
			}
			info := store.Info{ID: store.ID(rand.Uint64()), Pool: p.name, Name: name, Tenant: claim.tenant, GrantedAt: claim.grantedAt}
			head := headSpec(pl.State.Pool).Head(firstSerial(now, last, hadLife))
			c.made = append(c.made, store.Change{ID: info.ID, Info: &info, Zone: zone.New(name, head)})
		}
	}
	return nil
}

func (c *zoneCommit) planHeads(pl *plan, now time.Time) {
	pl.pool.zones.Scan(func(name dnsname.Name, h *held) bool {
		if !pl.ends(name) {
			edit := h.data.Load().Edit()
			edit.SetHead(headSpec(pl.State.Pool))
			c.edits.add(step{h, edit.Finish()}, journal.Origin{Time: now, Cause: journal.Pool})
		}
		return true
	})
}

// planPointers removes the derived PTRs of the forward zones that end, from the reverse zones that stay.
func (c *zoneCommit) planPointers(pl *plan, now time.Time) {
	for _, change := range c.ended {
		h, _ := pl.pool.zones.Get(change.Info.Name)
		if !h.owner.autoPTR || autoptr.IsReverse(h.name) {
			continue
		}
		for _, s := range h.owner.editReverse(&c.edits, func(zones autoptr.Zones) { autoptr.Withdraw(h.data.Load(), zones) }) {
			if !pl.ends(s.zone.name) {
				c.edits.add(s, journal.Origin{Time: now, Cause: journal.Zones})
			}
		}
	}
}
