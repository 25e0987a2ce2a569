package tenancy

import (
	"context"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// pageItems ends a page of whole tenants once it holds this many tenants, zones, keys, patterns and peers: about 500 ordinary tenants.
const pageItems = 2000

// Feed is the records as the DNS servers poll them.
type Feed struct{ *db }

// Page returns the page that follows a version, for a reader that knows the layouts up to format. Only the active node may
// answer, because a standby's history is behind.
func (f Feed) Page(ctx context.Context, pool, version string, format int) (feedlog.Page, error) {
	if err := site.CheckName("pool", pool); err != nil {
		return feedlog.Page{}, err
	}
	if err := f.prepareVersions(ctx); err != nil {
		return feedlog.Page{}, err
	}
	return view(ctx, f.db, func(s *state) (feedlog.Page, error) {
		page := s.page(pool, version, format)
		page.Time = s.history.After(f.now())
		return page, nil
	})
}

func (s *state) page(pool, version string, format int) feedlog.Page {
	var page feedlog.Page
	var position feedlog.Position
	position, page.Reset = s.history.Locate(pool, version)
	if s.config != nil {
		page.Domain = feedlog.WireName(s.config.Domain.Absolute())
	}
	if stored, found := s.pools[pool]; found {
		page.Pool, page.PoolLife = feedlog.NewPool(s.pool(pool), stored.At), stored.CreatedSeq
		if len(stored.Pool.SiteZones) > 0 {
			page.Pool.Addresses, page.Pool.SiteLabels = stored.Pool.ServerAddresses(), s.siteLabels()
		}
		if format >= feed.Format {
			page.DNSSEC = stored.Keyring.Feed(stored.Pool.DNSSEC)
		}
		if position.Head <= stored.CreatedSeq {
			position = feedlog.Position{} // The reader may have passed over notices while there was no pool.
		}
	}
	if format >= feed.Format {
		position = s.history.Fill(&page.Page, position, poolSource{s, pool})
	} else {
		position = s.fillWithWholeTenants(&page.Page, position, poolSource{s, pool})
	}
	page.Version = s.history.Version(pool, position)
	return page
}

// fillWithWholeTenants is for a reader that takes a key which an entry does not list as revoked, so no tenant can be split.
func (s *state) fillWithWholeTenants(page *feed.Page, from feedlog.Position, source poolSource) feedlog.Position {
	page.Format = feed.WholeTenants
	cursor, items := from.Cursor, 0
	if from.Behind() {
		cursor = 0 // The version is from a page of the newer format, which had passed over some tenants.
	}
	for subject, seq := range s.history.Since(cursor) {
		if items >= pageItems {
			page.More = true
			return feedlog.Position{Cursor: cursor}
		}
		peers, _ := source.PoolPeer(subject)
		page.Peers = append(page.Peers, peers...)
		items += len(peers)
		for _, entry := range source.Entries(subject) {
			if feed.IsSiteOwner(entry.Zone) {
				continue // Such a reader would serve the site zones with no delegations, and let their keys write any name.
			}
			if len(entry.Zones) > 0 {
				entry.Keys = source.allKeys(subject)
			}
			page.Tenants = append(page.Tenants, entry)
			items += countItems(entry)
		}
		cursor = seq
	}
	return feedlog.Position{Cursor: s.history.Head(), Base: s.history.Head()}
}

func countItems(entry feed.Tenant) int {
	items := 1 + len(entry.Zones) + len(entry.DeletedZones) + len(entry.Keys) + len(entry.Peers)
	for _, key := range entry.Keys {
		items += len(key.Names)
	}
	return items
}
