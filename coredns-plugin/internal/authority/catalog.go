package authority

import (
	"math/rand/v2"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/catalog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// needsCatalog reports whether the feed names another catalog zone than the pool has.
func (pl *plan) needsCatalog() bool {
	spec, has := pl.State.Pool, pl.pool.catalog
	return spec != nil && spec.CatalogZone != dnsname.Root && (has == nil || has.name != spec.CatalogZone)
}

// planCatalog adds to a commit what keeps the catalog in step with the zones that it makes and ends.
func (c *zoneCommit) planCatalog(pl *plan, newHead bool, now time.Time) {
	p := pl.pool
	members := func(edit catalog.Edit) zone.Result {
		for _, change := range c.ended {
			edit.Remove(*change.Info)
		}
		for _, change := range c.made {
			edit.Add(*change.Info)
		}
		return edit.Finish()
	}
	if !pl.needsCatalog() {
		if p.catalog != nil && (newHead || len(c.ended)+len(c.made) > 0) {
			edit, origin := catalog.Change(p.catalog.data.Load()), journal.Origin{Time: now, Cause: journal.Zones}
			if newHead {
				edit.SetHead(catalog.Head(headSpec(pl.State.Pool)))
				origin.Cause = journal.Pool
			}
			c.edits.add(step{p.catalog, members(edit)}, origin)
		}
		return
	}

	name := pl.State.Pool.CatalogZone
	last, hadLife := p.lastSerials[name]
	edit := catalog.Change(zone.New(name, catalog.Head(headSpec(pl.State.Pool)).Head(firstSerial(now, last, hadLife))))
	p.zones.Scan(func(_ dnsname.Name, h *held) bool {
		edit.Add(h.info)
		return true
	})
	result := members(edit)
	info := store.Info{ID: store.ID(rand.Uint64()), Pool: p.name, Name: name, Catalog: true}
	c.newCatalog = append(c.newCatalog, store.Change{ID: info.ID, Info: &info, Zone: result.After, Writes: result.Writes})
	if p.catalog != nil {
		old := p.catalog.info
		old.DeletedAt = now
		c.oldCatalog = append(c.oldCatalog, store.Change{ID: old.ID, Info: &old})
	}
}

// planMark stores mark, which may be nil, with the catalog.
func (c *zoneCommit) planMark(p *pool, mark *store.FeedMark) {
	switch {
	case len(c.newCatalog) > 0:
		c.newCatalog[0].Info.Feed = mark
	case mark != nil && p.catalog != nil:
		info := p.catalog.info
		info.Feed = mark
		c.kept = append(c.kept, store.Change{ID: info.ID, Info: &info})
	}
}
