package authority

import (
	"net/netip"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// view is what readers see: the served pools, in the Corefile's order.
type view []*poolView

// poolView never changes.
type poolView struct {
	name    string
	clients []netip.Prefix // none is anyone
	zones   *btree.Map[dnsname.Name, *held]
	keys    *btree.Map[dnsname.Name, []*Key]
	catalog *held // may be nil
	peers   []*peer

	gap     lineage.Gap           // why the pool is held back
	missing map[dnsname.Name]bool // while it is: the zones that the store lacks
}

// publish shows readers the pools as they are now. It needs a.mu, and copies only the roots of the trees.
func (a *Authority) publish() {
	v := make(view, len(a.served))
	for i, name := range a.served {
		p := a.pool(name)
		v[i] = &poolView{name: name, zones: p.zones.Copy(), keys: p.keys.Copy(), catalog: p.catalog, peers: p.peers}
		if p.state.Pool != nil {
			v[i].clients = p.state.Pool.MatchClients
		}
		v[i].gap = a.lineage.Compare(name, p.state.Mark)
		if v[i].gap != lineage.None {
			v[i].missing = p.missingZones(true)
		}
		before := p.gap()
		p.shown.Store(v[i])
		if v[i].gap != before {
			a.noteGap(p, v[i].gap)
		}
	}
	a.view.Store(&v)
}

// Asker is where a request comes from.
type Asker struct {
	Key    *Key // nil if it is unsigned
	Source netip.Addr
}

// shows reports whether the pool is a view for the asker: that of its key, or else one that matches its address.
func (p *poolView) shows(by Asker) bool {
	if by.Key != nil {
		return by.Key.grant.pool == p.name && by.Key.checkPeer(by.Source) == nil
	}
	return among(p.clients, by.Source)
}

// among is true for an empty list.
func among(prefixes []netip.Prefix, address netip.Addr) bool {
	return len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(address) })
}

// Find returns the closest zone that holds name, in the first pool that shows it to the asker. It returns nil if
// there is none, or that pool is held back.
func (a *Authority) Find(name dnsname.Name, by Asker) *zone.Zone {
	if h := a.find(name, by); h != nil && h.pool.gap() == lineage.None {
		return h.data.Load()
	}
	return nil
}

func (a *Authority) find(name dnsname.Name, by Asker) (closest *held) {
	wholePool := by.Key != nil && by.Key.grant.tenant == nil
	for _, p := range *a.view.Load() {
		h := p.holder(name)
		if wholePool && p.catalog != nil && name.Within(p.catalog.name) && (h == nil || len(h.name) <= len(p.catalog.name)) {
			h = p.catalog
		}
		if h != nil && (closest == nil || len(h.name) > len(closest.name)) && p.shows(by) {
			closest = h
		}
	}
	return closest
}

// holder returns the closest zone that holds name, or nil. That is mostly the one before it in the index.
func (p *poolView) holder(name dnsname.Name) *held {
	for name != dnsname.Root {
		var before *held
		p.zones.Descend(name, func(_ dnsname.Name, h *held) bool {
			before = h
			return false
		})
		if before == nil || name.Within(before.name) {
			return before
		}
		for !before.name.Within(name) { // any zone that holds name holds that one too
			name = name.Parent()
		}
	}
	return nil
}

// NotFound says why Find returned nil. It does not tell a zone that is hidden from one that is not there.
func (a *Authority) NotFound(name dnsname.Name, by Asker) *refusal.Refusal {
	if by.Key != nil {
		if no := by.Key.checkPeer(by.Source); no != nil {
			a.noteRefused(name, by, no)
			return no
		}
	}
	return refusal.NotServed.Because("no zone here holds this name, and this server does not recurse")
}

// Pools measures the served pools.
func (a *Authority) Pools() []metrics.Pool {
	a.mu.Lock()
	pools := *a.view.Load()
	all, peers := make([]metrics.Pool, len(pools)), make([][]*peer, len(pools))
	for i, v := range pools {
		p := a.pool(v.name)
		all[i] = metrics.Pool{Name: p.name, Zones: v.zones.Len(), FeedAge: max(0, a.Now().Sub(p.polledAt))}
		all[i].HeldBack = v.gap
		if !p.state.Listing {
			revived, contested, _ := p.troubles()
			all[i].RevivedKeys, all[i].Contested = len(revived), len(contested)
			all[i].Orphans, all[i].OrphanPeers = p.orphans, len(p.orphanPeers())
		}
		peers[i] = p.allPeers()
	}
	a.mu.Unlock()
	for i, v := range pools {
		v.zones.Scan(func(_ dnsname.Name, h *held) bool {
			all[i].Records += h.data.Load().Usage().Records
			return true
		})
		for _, r := range peers[i] {
			all[i].Peers = append(all[i].Peers, r.measure())
		}
	}
	return all
}

// Ready reports whether there is a zone to serve, and no pool is held back.
func (a *Authority) Ready() bool {
	return a.CheckServing() == nil && slices.ContainsFunc(*a.view.Load(), func(p *poolView) bool { return p.zones.Len() > 0 })
}
