package tenancy

import (
	"context"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// pageItems ends a page once it holds this many tenants, zones, keys, patterns and peers: about 500 ordinary tenants.
const pageItems = 2000

// Feed is the records as the DNS servers poll them.
type Feed struct{ *db }

// Page returns the page that follows a version. Only the active node may answer, because a standby's history is behind.
func (f Feed) Page(ctx context.Context, pool, version string) (feedlog.Page, error) {
	if err := site.CheckName("pool", pool); err != nil {
		return feedlog.Page{}, err
	}
	if err := f.prepareVersions(ctx); err != nil {
		return feedlog.Page{}, err
	}
	return view(ctx, f.db, func(s *state) (feedlog.Page, error) {
		page := s.page(pool, version)
		page.Time = s.history.After(f.now())
		return page, nil
	})
}

func (s *state) page(pool, version string) feedlog.Page {
	var page feedlog.Page
	var position feedlog.Position
	position, page.Reset = s.history.Locate(pool, version)
	if s.config != nil {
		page.Domain = feedlog.WireName(s.config.Domain.Absolute())
	}
	if stored, found := s.pools[pool]; found {
		page.Pool, page.PoolLife = feedlog.NewPool(s.pool(pool), stored.At), stored.CreatedSeq
		if position.Head <= stored.CreatedSeq {
			position.Cursor = 0 // The reader may have passed over notices while there was no pool.
		}
	}
	items := 0
	for change := range s.history.Since(position.Cursor) {
		if items >= pageItems {
			page.More = true
			break
		}
		if stored, isPeer := s.poolPeers[change.Subject]; isPeer {
			items += addPoolPeer(&page, pool, change.Subject, stored)
		} else {
			items += s.addTenant(&page, pool, change)
		}
		position.Cursor = change.Seq
	}
	if !page.More {
		position.Cursor = s.history.Head()
	}
	page.Version = s.history.Version(pool, position.Cursor)
	return page
}

// addTenant returns how many items it has added.
func (s *state) addTenant(page *feedlog.Page, pool string, change feedlog.Change) int {
	items, stored := 0, s.tenants.records[change.Subject]
	for _, entry := range stored.Ledger.Entries(pool, change.Subject, stored.Tenant, s.keys.of(stored.Tenant), change.At) {
		for _, peer := range s.keys.peersOf(stored.Tenant) {
			if len(entry.Zones) > 0 && peer.Pool == pool && peer.Suspension(*stored.Tenant) == nil {
				entry.Peers = append(entry.Peers, feedlog.NewPeer(peer))
			}
		}
		page.Tenants = append(page.Tenants, entry)
		items += 1 + len(entry.Zones) + len(entry.DeletedZones) + len(entry.Keys) + len(entry.Peers)
		for _, key := range entry.Keys {
			items += len(key.Names)
		}
	}
	return items
}

// addPoolPeer returns how many items it has added.
func addPoolPeer(page *feedlog.Page, pool, path string, stored record) int {
	owner, name, keyName := splitPeerPath(path)
	if owner != pool {
		return 0
	}
	entry := feed.Peer{Name: name, Key: feed.Key{Name: feedlog.WireName(keyName)}}
	if stored.Peer != nil {
		entry = feedlog.NewPeer(*stored.Peer)
	}
	entry.CreatedAt, entry.DeletedAt = stored.Life.CreatedAt, stored.Life.DeletedAt
	page.Peers = append(page.Peers, entry)
	return 1
}
