package tenancy

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A pool's site zones are stored in the pool's record, with their ledger. For keys and for the feed they have an owner
// that stands where a tenant would: see site.Pool.SiteOwner.

// AsSiteOwner opens the operator's session with the owner of a pool's site zones, for its keys. It must be released.
func (a Access) AsSiteOwner(ctx context.Context, pool string) (*Session, error) {
	name := site.SiteOwnerName(pool)
	unlock, err := a.sessions.Share(ctx, name)
	if err != nil {
		return nil, err
	}
	session, err := view(ctx, a.db, func(s *state) (*Session, error) {
		if err := s.requirePool(pool); err != nil {
			return nil, err
		}
		owner := s.tenants.keyOwner(name)
		if owner == nil {
			return nil, refusal.NotFound("pool %[1]s has no site zones, and so no keys: write site_zones to pools/%[1]s first", pool)
		}
		return &Session{Config: *s.config, Tenant: *owner, db: a.db, unlock: unlock}, nil
	})
	if err != nil {
		unlock()
	}
	return session, err
}

// applySiteOwner takes in the part of a pool's record that is about its site zones.
func (s *state) applySiteOwner(pool string, r record) {
	if len(r.Ledger.Grants)+len(r.Ledger.Lost) == 0 {
		return // The pool has never had a site zone.
	}
	name := site.SiteOwnerName(pool)
	old := s.tenants.keyOwner(name)
	next := record{Ledger: r.Ledger}
	if r.Pool != nil {
		next.Tenant = r.Pool.SiteOwner()
	}
	s.tenants.siteOwners[name] = next
	s.history.AddTenantChange(name, r.Seq, r.At).EntryChanged(r.Seq)
	if old == nil || next.Tenant == nil || old.ID != next.Tenant.ID {
		s.history.AddPlacement(name, r.Seq)
	}
}

// siteLedger returns the ledger after a pool has been given exactly these site zones. It outlives the pool.
func (s *state) siteLedger(pool string, zones []hostname.Name, now time.Time) feedlog.Ledger {
	return s.tenants.siteOwners[site.SiteOwnerName(pool)].Ledger.UpdateSiteZones(pool, zones, now)
}

// checkSiteZones refuses a site zone that would take names from a tenant, in any pool.
func (s *state) checkSiteZones(pool site.Pool) error {
	for _, zone := range pool.SiteZones {
		if tenant, taken := s.tenants.ownerOf(zone, ""); taken {
			return refusal.Invalid("site_zones: %s equals or lies inside a zone of tenant %s: give a zone above the tenants' zones",
				zone, tenant)
		}
	}
	return nil
}

// checkHoldsNoSiteZone refuses a tenant's zone that is at or above a site zone of any pool.
func (s *state) checkHoldsNoSiteZone(zone hostname.Name) error {
	for name, pool := range s.pools {
		for _, siteZone := range pool.Pool.SiteZones {
			if siteZone.Within(zone) {
				return refusal.Invalid("zone %s equals or holds %s, a site zone of pool %s: "+
					"choose another name or a smaller network, or change the pool's site_zones", zone, siteZone, name)
			}
		}
	}
	return nil
}

// siteLabels returns the labels just below the domain that no tenant can take, in order. They are the site's to use.
func (s *state) siteLabels() []string {
	labels := append(slices.Clone(s.config.ReservedNames), site.Self)
	for _, pool := range s.pools {
		for _, name := range slices.Concat(pool.Pool.Hosts(), pool.Pool.SiteZones) {
			if label, below := name.LabelBelow(s.config.Domain); below {
				labels = append(labels, label)
			}
		}
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// siteEntries is Entries for the owner of a pool's site zones.
func (p poolSource) siteEntries(name string) []feed.Tenant {
	stored, found := p.state.tenants.siteOwners[name]
	if !found || name != site.SiteOwnerName(p.pool) {
		return nil
	}
	entry := feed.Tenant{Name: name, Zone: p.siteOwner(), UpdatedAt: p.state.history.UpdatedAt(name), MaxBytes: new(0)}
	if stored.Tenant != nil {
		entry.ID = stored.Tenant.ID.String()
	}
	entry.Zones, entry.DeletedZones = stored.Ledger.ZonesIn(p.pool)
	return []feed.Tenant{entry}
}

func (p poolSource) siteOwner() dnsname.Name {
	return feed.SiteOwner(feedlog.WireName(p.state.config.Domain.Absolute()))
}
