package tenancy

import (
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// poolSource is the state as one pool's feed shows it. It implements feedlog.Source.
type poolSource struct {
	state *state
	pool  string
}

func (p poolSource) Pool() string { return p.pool }

func (p poolSource) PoolPeer(path string) (entries []feed.Peer, isPeer bool) {
	stored, isPeer := p.state.poolPeers[path]
	if !isPeer {
		return nil, false
	}
	owner, name, keyName := splitPeerPath(path)
	if owner != p.pool {
		return nil, true
	}
	entry := feed.Peer{Name: name, Key: feed.Key{Name: feedlog.WireName(keyName)}}
	if stored.Peer != nil {
		entry = feedlog.NewPeer(*stored.Peer)
	}
	entry.CreatedAt, entry.DeletedAt = stored.Life.CreatedAt, stored.Life.DeletedAt
	return []feed.Peer{entry}, true
}

func (p poolSource) Entries(tenant string) []feed.Tenant {
	if _, ofSite := site.PoolOfSiteOwner(tenant); ofSite {
		return p.siteEntries(tenant)
	}
	stored, found := p.state.tenants.records[tenant]
	if !found {
		return nil
	}
	entries := stored.Ledger.Entries(p.pool, tenant, stored.Tenant, p.state.history.UpdatedAt(tenant))
	present := slices.IndexFunc(entries, func(entry feed.Tenant) bool { return len(entry.Zones) > 0 })
	if present < 0 {
		return entries
	}
	for _, peer := range p.state.keys.peersOf(stored.Tenant) {
		if peer.Pool == p.pool && peer.Suspension(*stored.Tenant) == nil {
			entries[present].Peers = append(entries[present].Peers, feedlog.NewPeer(peer))
		}
	}
	return entries
}

func (p poolSource) OwnZone(name string) (zone string, inPool bool) {
	tenant := p.state.tenants.keyOwner(name)
	if tenant == nil || !slices.Contains(tenant.Pools, p.pool) {
		return "", false
	}
	if _, ofSite := site.PoolOfSiteOwner(name); ofSite {
		return p.siteOwner().String(), true
	}
	return tenant.Zone.Absolute(), true
}

func (p poolSource) works(key site.Key) bool {
	return key.Pool == p.pool && !p.state.keys.leftOver(key)
}

func (p poolSource) Key(tenant, name string) (feed.Key, bool) {
	key := p.state.keys.byTenant[tenant][name]
	if !p.works(key) {
		return feed.Key{}, false
	}
	return feedlog.NewKey(key), true
}

func (p poolSource) KeyNames(tenant string) (keyNames []string) {
	for _, key := range p.state.keys.byTenant[tenant] {
		if p.works(key) {
			keyNames = append(keyNames, key.KeyName)
		}
	}
	return keyNames
}

// allKeys returns the tenant's keys in the pool, by name.
func (p poolSource) allKeys(tenant string) (keys []feed.Key) {
	for _, key := range p.state.keys.of(p.state.tenants.get(tenant)) {
		if p.works(key) {
			keys = append(keys, feedlog.NewKey(key))
		}
	}
	return keys
}
