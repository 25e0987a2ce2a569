package provision

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A pool is held back while the store does not cover the mark in its saved state. Its zones then get SERVFAIL, since
// NXDOMAIN from an empty or old store would be believed, and would make secondaries drop their good copies. The server
// goes on following the feed, so that there are zones for a backup to be restored into.

const holdBackMend = "If the records are lost, run `coredns tenantzone restore DIRECTORY -all`, or `coredns tenantzone start-empty` " +
	"to go on without them. If another server still serves the pool, stop this one: only servers on one etcd can share a pool"

// judge compares the store with the engine's mark.
func (p *pool) judge(mark feed.Mark) {
	gap := p.Committer.Lineage.Compare(p.name, mark)
	if gap != lineage.None && p.Committer.Shared() {
		// The store is the log in etcd, and this server's copy may only lag.
		err := p.Committer.Confirm()
		gap = p.Committer.Lineage.Compare(p.name, mark)
		if err != nil && gap == lineage.Behind {
			return // A server that is cut off from etcd goes on from its copy.
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if gap == lineage.None {
		p.follows = mark.Position
		return
	}
	p.follows = ""
	p.known.State.Mark = mark
	if gap != p.gap {
		p.publishView()
	}
}

// rejudge compares the store with the mark that is already known.
func (p *pool) rejudge() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Committer.Lineage.Compare(p.name, p.known.State.Mark) != p.gap {
		p.publishView()
	}
}

// notePosition makes the store's own position the mark to cover. So the loss of records/ alone is noticed even while
// OpenBao is away.
func (p *pool) notePosition() {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.Committer.Lineage.Mark()
	if p.gap == lineage.None && own.Position != p.known.State.Mark.Position {
		own.At = p.known.State.Heard
		p.known.State.Mark = own
	}
}

// publishView shows readers how the pool is served now. The caller holds p.mu.
func (p *pool) publishView() {
	v := p.view()
	p.Views.Update(v)
	if v.Gap == p.gap {
		return
	}
	p.gap = v.Gap
	switch {
	case v.Gap == lineage.None:
		p.Log.Infof("pool %s: no longer holding back", p.name)
		p.Peers.CheckAll(p.name)
	case p.Committer.Shared() && p.Committer.Lineage.Mark().Store == "":
		p.Log.Warningf("pool %s: holding back, so its zones get SERVFAIL, until this server has read their records from etcd", p.name)
	default:
		p.Log.Errorf("pool %s: holding back, so its zones get SERVFAIL: %s. %s", p.name, v.Gap.Cause(), holdBackMend)
	}
}

// view needs p.mu to be held.
func (p *pool) view() *views.View {
	state := p.known.State
	v := &views.View{Pool: p.zones, Gap: p.Committer.Lineage.Compare(p.name, state.Mark)}
	if state.Pool != nil {
		v.Clients = state.Pool.MatchClients
	}
	if v.Gap == lineage.None {
		p.expected = nil
		return v
	}
	if p.expected == nil {
		p.expected = btree.NewMap[dnsname.Name, int](0)
		for _, record := range p.known.Tenants {
			p.expect(record, +1)
		}
	}
	v.Expected = p.expected.Copy()
	if state.Pool != nil {
		v.Expected.Set(state.Pool.CatalogZone, 1)
	}
	return v
}

// expect counts the zones of a tenant, which may be nil, in or out while the pool is held back. So a page of the feed costs no
// pass over all tenants. The caller holds p.mu.
func (p *pool) expect(record *feedcache.Tenant, change int) {
	if p.expected == nil || record == nil {
		return
	}
	for _, z := range record.Zones {
		count, _ := p.expected.Get(z.Name)
		if count+change == 0 {
			p.expected.Delete(z.Name)
		} else {
			p.expected.Set(z.Name, count+change)
		}
	}
}

// lacksZones reports whether the feed lists a zone that the store does not have. Orphans do not count, since the feed will
// not bring them back. The caller holds p.mu.
func (p *pool) lacksZones() bool {
	index := p.zones.Index()
	for _, record := range p.known.Tenants {
		if record.Listed && slices.ContainsFunc(record.Zones, func(z feed.Zone) bool { return index.Zone(z.Name) == nil }) {
			return true
		}
	}
	spec := p.known.State.Pool
	return index.Catalog == nil && spec != nil && spec.CatalogZone != dnsname.Root
}
